#include "agent/symbols/debug_info.h"

#include "agent/symbols/dwarf_frames.h"
#include "agent/symbols/symbol_table.h"
#include "base/text.h"

namespace sonde {
namespace {

// The work answers in records, so that what it found before a crash still counts. They pass only
// between a process and its copy, and need no version.
enum class Record : uint32_t {
  kNote,         // text
  kWanted,       // text: a build id
  kSymbol,       // number: the address's index; text
  kSymbolsDone,  // number: whether there is a symbol table
  kDwarfOpened,
  kFrame,       // number: the line; text: the name; more: the file
  kFramesDone,  // number: the index of the address that the frames before belong to
};

struct RecordHeader {
  Record kind;
  uint32_t number;
  uint32_t text_size;
  uint32_t more_size;
};

std::string Encode(Record kind, size_t number, std::string_view text = {},
                   std::string_view more = {}) {
  const RecordHeader header = {kind, static_cast<uint32_t>(number),
                               static_cast<uint32_t>(text.size()),
                               static_cast<uint32_t>(more.size())};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header)
      .append(text)
      .append(more);
}

Status SendDwarfFrames(const DebugFiles& files, std::span<const ElfAddress> addresses,
                       const Outlet& outlet) {
  std::unique_ptr<DwarfFile> shared;
  SONDE_ASSIGN(const auto dwarf, DwarfFile::Open(*files.dwarf));
  if (files.shared_dwarf) {
    SONDE_ASSIGN(shared, DwarfFile::Open(*files.shared_dwarf));
    Libdw::Get().dwarf_setalt(dwarf->get(), shared->get());
  }
  outlet.send(Encode(Record::kDwarfOpened, 0));
  outlet.seal();
  return FindDwarfFrames(*dwarf, addresses, [&](size_t index, const auto& frames) {
    std::string records;
    for (const SourceFrame& frame : frames) {
      records += Encode(Record::kFrame, frame.line, frame.name, frame.file);
    }
    outlet.send(records + Encode(Record::kFramesDone, index));
  });
}

}  // namespace

struct DebugInfo::Reply {
  Status status;
  std::vector<Answer> answers;
  std::vector<std::string> notes;
  std::string wanted_build_id;
  bool has_symbols = false;
  bool has_dwarf = false;

  void FillInFrom(Reply earlier) {
    for (size_t i = 0; i < answers.size(); ++i) {
      if (answers[i].symbol.empty()) answers[i].symbol = std::move(earlier.answers[i].symbol);
      if (answers[i].frames.empty()) answers[i].frames = std::move(earlier.answers[i].frames);
    }
    has_symbols = has_symbols || earlier.has_symbols;
    // A whole reply repeats the notes that still hold.
    if (!status.ok()) notes.insert(notes.end(), earlier.notes.begin(), earlier.notes.end());
  }

  void Decode(std::string_view records) {
    std::vector<SourceFrame> frames;
    for (ByteReader reader(AsBytes(records)); !reader.empty();) {
      const auto [kind, number, text_size, more_size] = reader.Read<RecordHeader>();
      std::string text(AsText(reader.ReadBytes(text_size)));
      std::string more(AsText(reader.ReadBytes(more_size)));
      if (!reader.ok()) return;
      if (kind == Record::kNote) {
        notes.push_back(ToValidUtf8(text));
      } else if (kind == Record::kWanted) {
        if (FromHex(text)) wanted_build_id = text;
      } else if (kind == Record::kSymbol && number < answers.size()) {
        answers[number].symbol = std::move(text);
      } else if (kind == Record::kSymbolsDone) {
        has_symbols = number != 0;
      } else if (kind == Record::kDwarfOpened) {
        has_dwarf = true;
      } else if (kind == Record::kFrame) {
        frames.push_back({std::move(text), std::move(more), number, /*inlined=*/true});
      } else if (kind == Record::kFramesDone && number < answers.size() && !frames.empty()) {
        frames.back().inlined = false;
        answers[number].frames = std::exchange(frames, {});
      }
    }
  }
};

DebugInfo::DebugInfo(std::shared_ptr<const ElfFile> binary, const EhFrameTable* eh_frame,
                     FileLocation location, SymbolBudget& budget)
    : binary_(std::move(binary)),
      eh_frame_(eh_frame),
      location_(std::move(location)),
      budget_(&budget) {}

void DebugInfo::Work(std::span<const ElfAddress> addresses, const Outlet& outlet) const {
  const DebugFiles files = FindDebugFiles(binary_, location_, budget_->downloads());
  std::string records = Encode(Record::kWanted, 0, files.wanted_build_id);
  for (const std::string& note : files.notes) records += Encode(Record::kNote, 0, note);
  if (files.symbols) {
    const auto names = FindFunctionNames(*files.symbols, eh_frame_, addresses);
    for (size_t i = 0; i < names.size(); ++i) records += Encode(Record::kSymbol, i, names[i]);
  }
  outlet.send(records + Encode(Record::kSymbolsDone, files.symbols ? 1 : 0));
  if (!files.dwarf || !read_dwarf_) return;

  const Status read = SendDwarfFrames(files, addresses, outlet);
  if (read.ok()) return;
  const bool same_for_all = read.error().kind == ErrorKind::kUnavailable;
  const std::string context = "cannot read all the DWARF of " + Printable(location_.path);
  outlet.send(
      Encode(Record::kNote, 0, (same_for_all ? read : read.Within(context)).error().message));
}

DebugInfo::Reply DebugInfo::Ask(std::span<const ElfAddress> addresses) const {
  Reply reply = {.answers = std::vector<Answer>(addresses.size())};
  if (budget_->IsSpent()) {
    reply.status = Fail(ErrorKind::kLimit, "there is no time left");
    return reply;
  }
  std::string records;
  reply.status = RunIsolated(
      budget_->ForReading(location_.root_fd),
      [&](const Outlet& outlet) { Work(addresses, outlet); }, records);
  reply.Decode(records);
  return reply;
}

DebugInfo::Answers DebugInfo::Find(std::span<const ElfAddress> sorted_addresses) {
  if (sorted_addresses.empty() || (!read_symbols_ && !read_dwarf_)) {
    return {std::vector<Answer>(sorted_addresses.size())};
  }
  Reply reply = Ask(sorted_addresses);
  // A debug file may in turn want the one that it shares with others.
  for (int round = 0; round < 2 && reply.status.ok(); ++round) {
    if (!budget_->Download(reply.wanted_build_id)) {
      if (budget_->IsSpent() && budget_->MayDownload(reply.wanted_build_id)) {
        reply.status = Fail(ErrorKind::kLimit, "there is no time left");  // Until the next window.
      }
      break;
    }
    Reply earlier = std::exchange(reply, Ask(sorted_addresses));
    reply.FillInFrom(std::move(earlier));
  }
  notes_.insert(reply.notes.begin(), reply.notes.end());

  if (!reply.status.ok()) {
    const Error& error = reply.status.error();
    const bool out_of_time = error.kind == ErrorKind::kLimit && budget_->IsSpent();
    if (out_of_time || error.kind == ErrorKind::kUnavailable) {  // Through no fault of this file.
      notes_.insert("some debug files were not read, so names and lines may be missing: " +
                    (out_of_time ? "the time for them ran out" : error.message));
      return {std::move(reply.answers), /*is_final=*/false};
    }
    notes_.insert(fmt::format("gave up on the debug information of {}: {}",
                              Printable(location_.path), error.message));
  }
  read_symbols_ = reply.has_symbols;
  read_dwarf_ = reply.has_dwarf && reply.status.ok();
  return {std::move(reply.answers)};
}

}  // namespace sonde
