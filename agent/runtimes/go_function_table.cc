#include "agent/runtimes/go_function_table.h"

#include <algorithm>

#include "agent/elf/partition_point.h"

namespace sonde {
namespace {

// From internal/abi/symtab.go.
constexpr uint8_t kTopFrameFlag = 1;
constexpr uint8_t kSpWriteFlag = 2;
constexpr uint8_t kAssemblyFlag = 4;
constexpr uint32_t kInlineIndexTable = 2;  // PCDATA_InlTreeIndex
constexpr uint32_t kInlineTreeData = 3;    // FUNCDATA_InlTree

constexpr size_t kMaxInlineDepth = 256;
constexpr size_t kMaxNameSize = 64 << 10;

std::string_view NameAt(Bytes names, uint32_t offset) {
  ByteReader reader(names, offset);
  return ByteReader(reader.ReadBytes(std::min(reader.remaining(), kMaxNameSize))).ReadCString();
}

// Visits (start, end, value) of one of a function's tables of values by address, until `visit`
// returns false. A table is pairs of a zig-zag change of value and a count of instructions.
template <typename Visit>
void ForEachValue(const GoModule& module, uint32_t table, const GoFunction& function, Visit visit) {
  if (table == 0) return;
  ByteReader reader(module.value_tables, table);
  uint32_t value = UINT32_MAX;
  for (ElfAddress start = function.entry; start < function.end;) {
    const auto change = static_cast<uint32_t>(reader.ReadUleb128());
    if (change == 0 && start != function.entry) return;
    value += (change >> 1) ^ -(change & 1);
    const uint64_t size = reader.ReadUleb128() * module.instruction_size;
    if (size == 0) return;
    const ElfAddress end = start + std::min(size, function.end - start);
    if (!visit(start, end, static_cast<int32_t>(value))) return;
    start = end;
  }
}

// What is needed of runtime.inlinedCall.
struct InlinedCall {
  uint8_t id = 0;
  uint32_t name = 0;
  uint32_t call_site = 0;  // From the entry, to an instruction whose position is the call's.
};

std::optional<InlinedCall> ReadInlinedCall(Bytes tree, GoTableFormat format, size_t index) {
  const bool is_short = format == GoTableFormat::kGo120;
  ByteReader reader(tree, index * (is_short ? 16 : 20));
  InlinedCall call;
  reader.Skip(is_short ? 0 : 2);
  call.id = reader.Read<uint8_t>();
  reader.Skip(is_short ? 3 : 9);
  call.name = reader.Read<uint32_t>();
  call.call_site = reader.Read<uint32_t>();
  if (!reader.ok()) return std::nullopt;
  return call;
}

}  // namespace

// runtime._func. All zero if it is cut short.
struct GoFunctionTable::Record {
  uint32_t name = 0;
  uint32_t sp_table = 0;
  uint32_t file_table = 0;
  uint32_t line_table = 0;
  uint32_t unit = 0;
  uint8_t id = 0;
  uint8_t flags = 0;
  Bytes more_tables;
  uint8_t data_count = 0;
  uint64_t data_offset = 0;  // In the module's `functions`.
};

GoFunctionTable::GoFunctionTable(const ElfFile& file, const GoModule& module)
    : file_(&file), relocations_(file), module_(module) {
  text_ = {EntryAt(0), EntryAt(module_.function_count)};
  // Every release marks this function as a wrapper, to hide it.
  if (const std::optional<GoFunction> marked = FindByName("runtime.deferreturn")) {
    wrapper_id_ = ReadRecord(marked->record).id;
  }
}

Result<GoFunctionTable> GoFunctionTable::Open(const ElfFile& file) {
  SONDE_ASSIGN(const GoModule module, FindGoModule(file));
  return GoFunctionTable(file, module);
}

// The index is pairs of an entry and a record's offset, and then the end of the last function.
ElfAddress GoFunctionTable::EntryAt(size_t index) const {
  if (module_.format == GoTableFormat::kGo116) {
    return relocations_.PointerAt(module_.functions_address + index * 16);
  }
  return module_.text_start + ByteReader(module_.functions, index * 8).Read<uint32_t>();
}

uint64_t GoFunctionTable::RecordOffsetAt(size_t index) const {
  if (module_.format == GoTableFormat::kGo116) {
    return ByteReader(module_.functions, index * 16 + 8).Read<uint64_t>();
  }
  return ByteReader(module_.functions, index * 8 + 4).Read<uint32_t>();
}

size_t GoFunctionTable::CountStartingUpTo(ElfAddress address) const {
  return PartitionPoint(module_.function_count, [&](size_t i) { return EntryAt(i) <= address; });
}

GoFunctionTable::Record GoFunctionTable::ReadRecord(uint64_t offset) const {
  ByteReader reader(module_.functions, offset);
  Record record;
  reader.Skip(module_.format == GoTableFormat::kGo116 ? 8 : 4);  // entry
  record.name = reader.Read<uint32_t>();
  reader.Skip(8);  // args and deferreturn
  record.sp_table = reader.Read<uint32_t>();
  record.file_table = reader.Read<uint32_t>();
  record.line_table = reader.Read<uint32_t>();
  const uint64_t table_count = reader.Read<uint32_t>();
  record.unit = reader.Read<uint32_t>();
  if (module_.format == GoTableFormat::kGo120) reader.Skip(4);  // startLine
  record.id = reader.Read<uint8_t>();
  record.flags = reader.Read<uint8_t>();
  reader.Skip(1);
  record.data_count = reader.Read<uint8_t>();
  record.more_tables = reader.ReadBytes(table_count * sizeof(uint32_t));
  record.data_offset = reader.offset();
  return reader.ok() ? record : Record();
}

std::optional<GoFunction> GoFunctionTable::FunctionAt(size_t index) const {
  const uint64_t offset = RecordOffsetAt(index);
  const Record record = ReadRecord(offset);
  const GoFunction function = {.entry = EntryAt(index),
                               .end = EntryAt(index + 1),
                               .name = NameAt(module_.function_names, record.name),
                               .is_top_frame = (record.flags & kTopFrameFlag) != 0,
                               .writes_sp = (record.flags & kSpWriteFlag) != 0,
                               .is_assembly = (record.flags & kAssemblyFlag) != 0,
                               .is_wrapper = IsWrapper(record.id),
                               .has_sp_rows = record.sp_table != 0,
                               .record = offset};
  if (record.data_offset == 0 || function.entry >= function.end) return std::nullopt;
  return function;
}

std::optional<GoFunction> GoFunctionTable::Lookup(ElfAddress address) const {
  if (!text_.Contains(address)) return std::nullopt;
  const size_t count = CountStartingUpTo(address);
  std::optional<GoFunction> function = count > 0 ? FunctionAt(count - 1) : std::nullopt;
  if (function && !ElfRange{function->entry, function->end}.Contains(address)) function.reset();
  return function;
}

void GoFunctionTable::ForEachFunction(ElfRange range,
                                      const std::function<void(const GoFunction&)>& visit) const {
  if (range.start >= range.end) return;
  ElfAddress last_end;
  for (size_t i = std::max<size_t>(CountStartingUpTo(range.start), 1) - 1;
       i < module_.function_count && EntryAt(i) < range.end; ++i) {
    const std::optional<GoFunction> function = FunctionAt(i);
    if (!function || function->end <= range.start || function->entry < last_end) continue;
    last_end = function->end;
    visit(*function);
  }
}

std::optional<GoFunction> GoFunctionTable::FindByName(std::string_view name) const {
  std::optional<GoFunction> found;
  for (size_t i = 0; i < module_.function_count; ++i) {
    ByteReader names(module_.function_names, ReadRecord(RecordOffsetAt(i)).name);
    if (AsText(names.ReadBytes(name.size())) != name || names.Read<char>() != '\0') continue;
    const std::optional<GoFunction> function = FunctionAt(i);
    if (function && !function->is_wrapper) return function;
    if (!found) found = function;
  }
  return found;
}

void GoFunctionTable::ForEachSpRow(const GoFunction& function,
                                   const std::function<void(const GoSpRow&)>& visit) const {
  ForEachValue(module_, ReadRecord(function.record).sp_table, function,
               [&](ElfAddress start, ElfAddress end, int32_t value) {
                 visit({start, end, value});
                 return true;
               });
}

std::optional<int32_t> GoFunctionTable::SpDeltaAt(const GoFunction& function,
                                                  ElfAddress address) const {
  return ValueAt(ReadRecord(function.record).sp_table, function, address);
}

std::optional<int32_t> GoFunctionTable::ValueAt(uint32_t table, const GoFunction& function,
                                                ElfAddress address) const {
  std::optional<int32_t> found;
  ForEachValue(module_, table, function, [&](ElfAddress start, ElfAddress end, int32_t value) {
    if (start <= address && address < end) found = value;
    return end <= address;
  });
  return found;
}

Bytes GoFunctionTable::InlineTree(const Record& record) const {
  if (record.data_count <= kInlineTreeData) return {};
  if (module_.format == GoTableFormat::kGo116) {
    ElfAddress pointers = module_.functions_address + record.data_offset;
    pointers = pointers + -pointers.value % 8;
    const ElfAddress tree = relocations_.PointerAt(pointers + kInlineTreeData * 8);
    return tree.value != 0 ? file_->BytesAt(tree) : Bytes();
  }
  const auto offset =
      ByteReader(module_.functions, record.data_offset + kInlineTreeData * 4).Read<uint32_t>();
  if (offset == UINT32_MAX || module_.function_data.value == 0) return {};
  return file_->BytesAt(module_.function_data + offset);
}

std::vector<GoFrame> GoFunctionTable::FramesAt(const GoFunction& function,
                                               ElfAddress address) const {
  const Record record = ReadRecord(function.record);
  const auto frame_at = [&](ElfAddress at, std::string_view name, uint8_t id) {
    GoFrame frame = {.function = name, .is_wrapper = IsWrapper(id)};
    frame.line = std::max(ValueAt(record.line_table, function, at).value_or(0), 0);
    if (const int64_t file = ValueAt(record.file_table, function, at).value_or(-1); file >= 0) {
      ByteReader unit_files(module_.unit_files, (record.unit + file) * sizeof(uint32_t));
      const auto offset = unit_files.Read<uint32_t>();
      if (unit_files.ok()) frame.file = NameAt(module_.file_names, offset);
    }
    return frame;
  };

  const auto index_table = ByteReader(record.more_tables, kInlineIndexTable * 4).Read<uint32_t>();
  const Bytes tree = InlineTree(record);
  std::vector<GoFrame> frames;
  for (int32_t previous = INT32_MAX;;) {
    const int32_t index = ValueAt(index_table, function, address).value_or(-1);
    if (index < 0) break;
    const std::optional<InlinedCall> call = ReadInlinedCall(tree, module_.format, index);
    // Callers come first in the tree. Without it, the position here would be another function's.
    if (!call || index >= previous || frames.size() == kMaxInlineDepth) {
      return {{.function = function.name, .is_wrapper = function.is_wrapper}};
    }
    frames.push_back(frame_at(address, NameAt(module_.function_names, call->name), call->id));
    address = function.entry + call->call_site;
    previous = index;
  }
  frames.push_back(frame_at(address, function.name, record.id));
  return frames;
}

}  // namespace sonde
