#include "agent/runtimes/process_context.h"

#include <cstring>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "agent/runtimes/process_memory.h"
#include "base/file.h"
#include "base/text.h"

namespace sonde {
namespace {

// Field numbers, by message.
constexpr int kContextResource = 1;
constexpr int kContextAttributes = 2;
constexpr int kAttributeKey = 1;
constexpr int kAttributeValue = 2;
constexpr int kValueString = 1;
constexpr int kValueArray = 5;
constexpr int kArrayValues = 1;

constexpr char kSchemaKey[] = "threadlocal.schema_version";
constexpr char kKeyMapKey[] = "threadlocal.attribute_key_map";
// One layout, under its name in the proposal and the name that it is to get.
constexpr char kSchema[] = "tlsdesc_v1_dev";
constexpr char kFinalSchema[] = "tls_v1";
constexpr char kGoSchema[] = "go_pprof_labels_v1";

constexpr size_t kMaxPayloadSize = size_t{1} << 20;
constexpr size_t kMaxKeySize = 260;  // Enough to keep long keys apart when they are clipped.
constexpr size_t kMaxMapsSize = size_t{64} << 20;
constexpr int kMaxContexts = 8;
constexpr int kReadAttempts = 3;
constexpr int kSearchesPerSecond = 8;

template <typename Visitor>
void ForEachField(std::string_view message, int number, const Visitor& visit) {
  protozero::pbf_reader reader(message.data(), message.size());
  while (reader.next(number, protozero::pbf_wire_type::length_delimited)) {
    const protozero::data_view field = reader.get_view();
    visit(std::string_view(field.data(), field.size()));
  }
}

std::string_view Field(std::string_view message, int number) {
  std::string_view last;
  ForEachField(message, number, [&](std::string_view field) { last = field; });
  return last;
}

// The start of the mapping on a line of /proc/PID/maps, if it has one of the names of a context.
std::optional<ProcessAddress> ContextOn(std::string_view line) {
  for (const char* name : {" /memfd:OTEL_CTX", " [anon_shmem:OTEL_CTX]", " [anon:OTEL_CTX]"}) {
    if (line.find(name) == std::string_view::npos) continue;
    const auto start = ParseInteger<uint64_t>(line.substr(0, line.find('-')), 16);
    if (start) return ProcessAddress{*start};
  }
  return std::nullopt;
}

Result<std::vector<std::string>> ReadThreadKeys(const std::string& proc_directory,
                                                ProcessAddress context) {
  const ProcessMemory memory(proc_directory);
  for (int attempt = 0; attempt < kReadAttempts; ++attempt) {
    ProcessContextHeader before{};
    ProcessContextHeader after{};
    if (!memory.Read(context, &before, sizeof before)) {
      return Fail("its OpenTelemetry process context cannot be read");
    }
    if (before.published_at == 0) continue;
    if (std::memcmp(before.signature, kProcessContextName, sizeof before.signature) != 0 ||
        before.version != kProcessContextVersion || before.payload_size > kMaxPayloadSize) {
      return Fail(ErrorKind::kInvalid,
                  "its OpenTelemetry process context is not of version 2, or is over 1 MiB");
    }
    std::string payload(before.payload_size, '\0');
    if (memory.Read({before.payload}, payload.data(), payload.size()) &&
        memory.Read(context, &after, sizeof after) &&
        std::memcmp(&before, &after, sizeof after) == 0) {
      return DecodeProcessContext(payload);
    }
  }
  return Fail(ErrorKind::kUnavailable, "its OpenTelemetry process context was being changed");
}

}  // namespace

std::string EncodeProcessContext(std::span<const std::string> keys) {
  std::string payload;
  protozero::pbf_writer context(payload);
  context.add_message(kContextResource, std::string());
  {
    protozero::pbf_writer attribute(context, kContextAttributes);
    attribute.add_string(kAttributeKey, kSchemaKey);
    protozero::pbf_writer(attribute, kAttributeValue).add_string(kValueString, kSchema);
  }
  {
    protozero::pbf_writer attribute(context, kContextAttributes);
    attribute.add_string(kAttributeKey, kKeyMapKey);
    protozero::pbf_writer value(attribute, kAttributeValue);
    protozero::pbf_writer array(value, kValueArray);
    for (const std::string& key : keys) {
      protozero::pbf_writer(array, kArrayValues).add_string(kValueString, key);
    }
  }
  return payload;
}

Result<std::vector<std::string>> DecodeProcessContext(std::string_view payload) {
  std::string_view schema;
  std::vector<std::string> keys;
  try {
    std::string_view key_map;
    ForEachField(payload, kContextAttributes, [&](std::string_view attribute) {
      const std::string_view key = Field(attribute, kAttributeKey);
      if (key == kSchemaKey) schema = Field(Field(attribute, kAttributeValue), kValueString);
      if (key == kKeyMapKey) key_map = Field(Field(attribute, kAttributeValue), kValueArray);
    });
    ForEachField(key_map, kArrayValues, [&](std::string_view value) {
      if (keys.size() == kMaxThreadKeys) return;
      keys.emplace_back(Field(value, kValueString).substr(0, kMaxKeySize));
    });
  } catch (const protozero::exception&) {
    return Fail(ErrorKind::kInvalid, "its OpenTelemetry process context is malformed");
  }
  if (schema.empty() || schema == kGoSchema) return Error{ErrorKind::kNotFound, "no thread keys"};
  if (schema != kSchema && schema != kFinalSchema) {
    return Fail(ErrorKind::kInvalid, "its threads' records have the unknown schema {}",
                Quote(schema));
  }
  return keys;
}

Result<ProcessAddress> FindProcessContext(const std::string& proc_directory) {
  SONDE_ASSIGN(const std::string maps, ReadFile(proc_directory + "/maps", kMaxMapsSize));
  if (maps.empty()) return Fail(ErrorKind::kUnavailable, "it has ended");
  Result<ProcessAddress> found =
      Fail(ErrorKind::kNotFound, "it publishes no names for them in an OTEL_CTX mapping");
  int count = 0;
  for (const std::string_view line : Split(maps, '\n')) {
    const std::optional<ProcessAddress> context = ContextOn(line);
    if (!context) continue;
    if (++count > kMaxContexts) break;
    const auto keys = ReadThreadKeys(proc_directory, *context);
    if (keys.ok() && found.ok()) {
      return Fail(ErrorKind::kConflict, "two libraries in it publish thread labels");
    }
    if (keys.ok()) {
      found = *context;
    } else if (!found.ok() && keys.error().kind != ErrorKind::kNotFound) {
      found = keys.error();
    }
  }
  return found;
}

Status ThreadKeys::Refresh(const std::string& proc_directory) {
  if (!context_) {
    if (const BootTime now = BootNow(); now >= next_allowance_) {
      searches_left_ = kSearchesPerSecond;
      next_allowance_ = now + std::chrono::seconds(1);
    }
    if (searches_left_ == 0) return last_error_;
    --searches_left_;
    const Result<ProcessAddress> found = FindProcessContext(proc_directory);
    if (!found.ok()) return last_error_ = found.error();
    context_ = *found;
  }
  auto names = ReadThreadKeys(proc_directory, *context_);
  if (!names.ok()) {
    if (names.error().kind != ErrorKind::kUnavailable) context_.reset();  // It may have moved.
    return last_error_ = names.error();
  }
  names_ = *std::move(names);
  return {};
}

}  // namespace sonde
