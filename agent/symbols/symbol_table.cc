#include "agent/symbols/symbol_table.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "agent/symbols/symbol_names.h"

namespace sonde {
namespace {

constexpr size_t kMaxNameSize = 16 << 10;  // Longer ones are clipped.

// A symbol is compared at each address that it covers. Real ones seldom overlap, but in a damaged
// table each may cover everything.
constexpr size_t kComparisonsPerItem = 16;

SymbolTable TableInSection(const ElfFile& file, uint32_t type) {
  const std::vector<ElfSection>& sections = file.sections();
  const auto table = std::ranges::find(sections, type, &ElfSection::type);
  if (table == sections.end() || table->link >= sections.size()) return {};
  return {table->bytes, sections[table->link].bytes};
}

Bytes BytesOfDynamicEntry(const ElfFile& file, int64_t tag) {
  const std::optional<uint64_t> address = file.DynamicValue(tag);
  return address ? file.BytesAt({*address}) : Bytes();
}

// Only the hash tables tell. GNU's ends with the chain of its highest bucket.
uint64_t CountDynamicSymbols(const ElfFile& file) {
  if (const Bytes hash = BytesOfDynamicEntry(file, DT_HASH); !hash.empty()) {
    return ByteReader(hash, sizeof(uint32_t)).Read<uint32_t>();
  }
  ByteReader reader(BytesOfDynamicEntry(file, DT_GNU_HASH));
  const auto [buckets, first_hashed, filter_words, shift] = reader.Read<std::array<uint32_t, 4>>();
  reader.Skip(filter_words * sizeof(uint64_t));
  uint64_t last = 0;
  for (uint32_t i = 0; i < buckets && reader.ok(); ++i) {
    last = std::max<uint64_t>(last, reader.Read<uint32_t>());
  }
  if (last < first_hashed) return first_hashed;
  reader.Skip((last - first_hashed) * sizeof(uint32_t));
  while (!reader.empty() && (reader.Read<uint32_t>() & 1) == 0) ++last;
  return last + 1;
}

struct Candidate {
  const SymbolTable* table = nullptr;  // Null for none.
  Elf64_Sym symbol{};

  std::string_view name() const { return table != nullptr ? table->NameAt(symbol.st_name) : ""; }

  // The innermost wins. Exported names come first so that stripping does not change the choice.
  bool IsBetterThan(const Candidate& other) const {
    if (other.table == nullptr) return true;
    const auto rank = [](const Elf64_Sym& of) {
      return std::tuple(of.st_value, of.st_size != 0, ~of.st_size,
                        ELF64_ST_TYPE(of.st_info) == STT_FUNC,
                        ELF64_ST_BIND(of.st_info) != STB_LOCAL);
    };
    if (rank(symbol) != rank(other.symbol)) return rank(symbol) > rank(other.symbol);
    return IsBetterAlias(name(), other.name());
  }
};

class SymbolSearch {
 public:
  SymbolSearch(const ElfFile& file, const EhFrameTable* eh_frame,
               std::span<const ElfAddress> addresses)
      : file_(file),
        eh_frame_(eh_frame),
        addresses_(addresses),
        covering_(addresses.size()),
        preceding_(addresses.size()) {}

  std::vector<std::string_view> Run() {
    Scan(full_);
    Scan(dynamic_);
    std::vector<std::string_view> names;
    Candidate nearest;
    for (size_t i = 0; i < addresses_.size(); ++i) {
      if (preceding_[i].table != nullptr) nearest = preceding_[i];
      const bool use_nearest = covering_[i].table == nullptr && Reaches(nearest, addresses_[i]);
      names.push_back((use_nearest ? nearest : covering_[i]).name());
    }
    return names;
  }

 private:
  void Scan(const SymbolTable& table) {
    size_t budget =
        kComparisonsPerItem * (table.entries.size() / sizeof(Elf64_Sym) + addresses_.size());
    for (ByteReader reader(table.entries); !reader.empty();) {
      const Candidate candidate = {&table, reader.Read<Elf64_Sym>()};
      if (!NamesCode(candidate)) continue;
      const ElfAddress start = {candidate.symbol.st_value};
      size_t i = std::ranges::lower_bound(addresses_, start) - addresses_.begin();
      if (i == addresses_.size()) continue;
      // Only symbols without a size reach past it, so names are compared only among those.
      const bool is_nearer = preceding_[i].symbol.st_value < start.value;
      if (is_nearer || ((candidate.symbol.st_size == 0 || preceding_[i].symbol.st_size == 0) &&
                        candidate.IsBetterThan(preceding_[i]))) {
        preceding_[i] = candidate;
      }
      for (;
           i < addresses_.size() && addresses_[i] - start < candidate.symbol.st_size && budget > 0;
           ++i, --budget) {
        if (candidate.IsBetterThan(covering_[i])) covering_[i] = candidate;
      }
    }
  }

  // Assembly often leaves out a symbol's type. arm64's $x and $d only mark code and data.
  static bool NamesCode(const Candidate& candidate) {
    const Elf64_Sym& symbol = candidate.symbol;
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS || symbol.st_name == 0) {
      return false;
    }
    const int type = ELF64_ST_TYPE(symbol.st_info);
    if (type != STT_NOTYPE) return type == STT_FUNC || type == STT_GNU_IFUNC;
    const char first = ByteReader(candidate.table->names, symbol.st_name).Read<char>();
    return first != '$' && first != '.';
  }

  // Whether a symbol without a size, with no other symbol after it, extends to `address`.
  bool Reaches(const Candidate& candidate, ElfAddress address) const {
    if (candidate.table == nullptr || candidate.symbol.st_size != 0) return false;
    const ElfAddress start = {candidate.symbol.st_value};
    const std::optional<Fde> fde = eh_frame_ != nullptr ? eh_frame_->Lookup(address) : std::nullopt;
    if (fde) return start >= fde->start;
    // Any number of functions may lie between two exported ones.
    if (candidate.table != &full_ || candidate.symbol.st_shndx >= file_.sections().size()) {
      return false;
    }
    const ElfSection& section = file_.sections()[candidate.symbol.st_shndx];
    return (section.flags & SHF_EXECINSTR) != 0 && address - section.address < section.size &&
           (eh_frame_ == nullptr || start >= eh_frame_->GapAround(address).start);
  }

  const ElfFile& file_;
  const EhFrameTable* eh_frame_;
  const SymbolTable full_ = TableInSection(file_, SHT_SYMTAB);
  const SymbolTable dynamic_ = DynamicSymbols(file_);
  std::span<const ElfAddress> addresses_;
  std::vector<Candidate> covering_;
  std::vector<Candidate> preceding_;  // The last that starts after the address before.
};

}  // namespace

std::string_view SymbolTable::NameAt(uint32_t offset) const {
  ByteReader reader(names, offset);
  std::string_view name = AsText(reader.ReadBytes(std::min(reader.remaining(), kMaxNameSize)));
  name = name.substr(0, name.find('\0'));
  return name.substr(0, name.find('@'));
}

SymbolTable DynamicSymbols(const ElfFile& file) {
  if (!file.sections().empty()) return TableInSection(file, SHT_DYNSYM);
  ByteReader entries(BytesOfDynamicEntry(file, DT_SYMTAB));
  return {entries.ReadBytes(CountDynamicSymbols(file) * sizeof(Elf64_Sym)),
          BytesOfDynamicEntry(file, DT_STRTAB)};
}

std::vector<std::string_view> FindFunctionNames(const ElfFile& file, const EhFrameTable* eh_frame,
                                                std::span<const ElfAddress> sorted_addresses) {
  if (sorted_addresses.empty()) return {};
  return SymbolSearch(file, eh_frame, sorted_addresses).Run();
}

}  // namespace sonde
