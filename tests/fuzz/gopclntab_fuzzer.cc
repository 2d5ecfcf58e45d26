// Fuzzes a Go program's function table, the layout that is read from it and the rules made from it.
//
// The smallest Go program is near a megabyte, nearly all of it of no interest. So the target reads
// a few dozen functions, and the mutator changes only the bytes that this reads.
#include <algorithm>
#include <bit>
#include <map>
#include <random>

#include "agent/runtimes/go_types.h"
#include "tests/fuzz/rule_promises.h"

// Weak, because only libFuzzer has it.
extern "C" __attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace sonde {
namespace {

constexpr size_t kMaxFunctions = 48;

// Some from the start, and those at the end, which are the program's own.
std::vector<GoFunction> SomeFunctions(const GoFunctionTable& table) {
  const auto [start, end] = table.text();
  std::vector<GoFunction> functions;
  for (const ElfRange range : {ElfRange{end - 2048, end}, ElfRange{start, start + 4096}}) {
    table.ForEachFunction(range, [&](const GoFunction& function) {
      if (functions.size() < kMaxFunctions) functions.push_back(function);
    });
  }
  return functions;
}

void Read(const Binary& binary) {
  const GoFunctionTable* table = binary.go_functions();
  if (table == nullptr) return;
  for (const GoFunction& function : SomeFunctions(*table)) {
    Touch(function.name);
    ElfAddress next = function.entry;
    table->ForEachSpRow(function, [&](const GoSpRow& row) {
      PROMISE(row.start == next && row.start < row.end && row.end <= function.end);
      next = row.end;
    });
    const ElfAddress middle = function.entry + (next - function.entry) / 2;
    table->SpDeltaAt(function, middle);
    const std::vector<GoFrame> frames = table->FramesAt(function, middle);
    PROMISE(!frames.empty());
    for (const GoFrame& frame : frames) {
      Touch(frame.function);
      Touch(frame.file);
    }
    CheckRules(binary, {function.entry, function.entry + 64});
  }
}

// The places worth changing.
std::vector<Bytes> PartsOf(const ElfFile& file) {
  std::vector<Bytes> parts;
  const auto add = [&](Bytes bytes, size_t most) {
    if (!bytes.empty()) parts.push_back(bytes.first(std::min(bytes.size(), most)));
  };
  add(file.bytes(), 4096);
  for (const std::string_view name : {".gopclntab", ".go.buildinfo"}) {
    if (const ElfSection* section = file.FindSection(name)) add(section->bytes, 80);
  }
  const Result<GoFunctionTable> table = GoFunctionTable::Open(file);
  if (!table.ok()) return parts;
  const GoModule& module = table->module();
  for (const Bytes bytes : {module.function_names, module.unit_files, module.value_tables,
                            module.functions, file.BytesAt(module.function_data)}) {
    add(bytes, 512);
    add(bytes, 8192);
  }
  const std::vector<GoFunction> functions = SomeFunctions(*table);
  for (size_t i = 0; i < functions.size(); i += 4) {
    add(module.functions.subspan(std::min(functions[i].record, module.functions.size())), 96);
  }
  // runtime.moduledata holds a pointer to the functions in its 14th word.
  const auto pointer = std::bit_cast<std::array<char, 8>>(module.functions_address.value);
  for (const std::string_view name : {".go.module", ".noptrdata"}) {
    const ElfSection* section = file.FindSection(name);
    if (section == nullptr) continue;
    const size_t at = AsText(section->bytes).find({pointer.data(), pointer.size()});
    if (at == std::string_view::npos || at < 104) continue;
    add(section->bytes.subspan(at - 104), 400);
  }
  const GoTypes types(file, module.types);
  for (const std::string_view name : {"runtime.g", "runtime.m", "runtime.gobuf"}) {
    const std::optional<GoType> type = types.Find(name);
    if (!type) continue;
    add(file.BytesAt(type->address), 96);
    add(file.BytesAt(type->address), 1536);
  }
  return parts;
}

// In place, since moving any byte would spoil all the offsets at once.
void Mutate(uint8_t* data, size_t size, unsigned seed) {
  // Offset and size. They are found in the first input of each size, which is a seed as a rule.
  static std::map<size_t, std::vector<std::pair<size_t, size_t>>> places_by_size;
  auto& places = places_by_size[size];
  if (places.empty()) {
    if (const auto file = ElfFile::FromBytes(std::string(AsText({data, size}))); file.ok()) {
      for (const Bytes part : PartsOf(**file)) {
        places.emplace_back(part.data() - (*file)->bytes().data(), part.size());
      }
    }
    if (places.empty()) return;
  }
  std::minstd_rand random(seed);
  for (size_t edits = 1 + random() % 6; edits > 0; --edits) {
    const auto [start, length] = places[random() % places.size()];
    const size_t offset = random() % length & ~size_t{3};
    const size_t window = std::min<size_t>(length - offset, random() % 2 == 0 ? 4 : 8);
    LLVMFuzzerMutate(data + start + offset, window, window);
  }
}

}  // namespace
}  // namespace sonde

extern "C" __attribute__((visibility("default"))) size_t LLVMFuzzerCustomMutator(uint8_t* data,
                                                                                 size_t size,
                                                                                 size_t /*most*/,
                                                                                 unsigned seed) {
  sonde::Mutate(data, size, seed);
  return size;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto file = sonde::ElfFile::FromBytes(std::string(sonde::AsText({data, size})));
  if (file.ok()) sonde::Read(sonde::Binary(*file, "", nullptr));
  return 0;
}
