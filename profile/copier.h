// Carries parts of one profile into a builder, each on first use. Merging, filtering and cutting
// all build their result this way. One thread at a time.
#pragma once

#include <vector>

#include "profile/builder.h"
#include "profile/profile.h"

namespace sonde {

// Takes ids of `source` and gives those of `builder`. Must outlive neither.
class ProfileCopier {
 public:
  ProfileCopier(const Profile& source, ProfileBuilder& builder, Labels extra_labels = {});

  FunctionId CopyFunction(FunctionId function);
  NodeId CopyNode(NodeId node);
  LabelSetId CopyLabels(LabelSetId labels);
  void CopyStack(size_t stack);
  Dropped CopyDropped(Dropped dropped);

  // The builder's profile, with the source's time range, default value and quality.
  Profile Finish(std::vector<Dropped> dropped) &&;

 private:
  FrameId CopyFrame(FrameId frame);

  const Profile& source_;
  ProfileBuilder& builder_;
  Labels extra_labels_;
  std::vector<FunctionId> functions_;
  std::vector<ModuleId> modules_;
  std::vector<SourceFileId> files_;
  std::vector<FrameId> frames_;
  std::vector<NodeId> nodes_;
  std::vector<LabelSetId> label_sets_;
  std::vector<NodeId> pending_;
};

// The same profile, with equal entries joined and unused ones left out.
Profile Compact(const Profile& profile);

void SortUnique(std::vector<uint32_t>& ids);

}  // namespace sonde
