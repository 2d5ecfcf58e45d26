#include "agent/symbols/dwarf_names.h"

#include <dwarf.h>

#include <optional>
#include <vector>

#include "agent/symbols/symbol_names.h"

namespace sonde {
namespace {

constexpr int kMaxDepth = 32;  // Of references and of scopes, which damage can make circular.
constexpr size_t kMaxNameSize = 16 << 10;

std::string_view Text(Dwarf_Die& die, unsigned name) {
  const Libdw& dw = Libdw::Get();
  Dwarf_Attribute attribute;
  const char* text = dw.dwarf_formstring(dw.dwarf_attr_integrate(&die, name, &attribute));
  return text != nullptr ? std::string_view(text, strnlen(text, kMaxNameSize)) : "";
}

// Only the declaration lies inside its namespaces and classes.
Dwarf_Die DeclarationOf(Dwarf_Die die) {
  const Libdw& dw = Libdw::Get();
  for (int depth = 0; depth < kMaxDepth; ++depth) {
    Dwarf_Attribute link;
    Dwarf_Die target;
    if (dw.dwarf_attr(&die, DW_AT_abstract_origin, &link) == nullptr &&
        dw.dwarf_attr(&die, DW_AT_specification, &link) == nullptr) {
      break;
    }
    if (dw.dwarf_formref_die(&link, &target) == nullptr) break;
    die = target;
  }
  return die;
}

// From the unit inwards. Entries do not point to their parents, but lie in order.
std::vector<Dwarf_Die> AncestorsOf(Dwarf_Die die) {
  const Libdw& dw = Libdw::Get();
  std::vector<Dwarf_Die> ancestors;
  Dwarf_Die current;
  if (dw.dwarf_diecu(&die, &current, nullptr, nullptr) == nullptr) return {};
  while (current.addr < die.addr && ancestors.size() < kMaxDepth) {
    ancestors.push_back(current);
    if (dw.dwarf_child(&ancestors.back(), &current) != 0) break;
    for (Dwarf_Die next; dw.dwarf_siblingof(&current, &next) == 0 && next.addr <= die.addr &&
                         next.addr > current.addr;) {
      current = next;
    }
  }
  return ancestors;
}

bool IsClass(int tag) {
  return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

// The classes without a name that `scope` and its blocks hold, up to and including `last`.
int CountUnnamedClasses(Dwarf_Die scope, const Dwarf_Die& last, int depth = 0) {
  const Libdw& dw = Libdw::Get();
  int count = 0;
  Dwarf_Die child;
  for (int end = dw.dwarf_child(&scope, &child); end == 0 && child.addr <= last.addr;
       end = dw.dwarf_siblingof(&child, &child)) {
    const int tag = dw.dwarf_tag(&child);
    if (IsClass(tag) && Text(child, DW_AT_name).empty()) ++count;
    if (tag == DW_TAG_lexical_block && depth < kMaxDepth) {
      count += CountUnnamedClasses(child, last, depth + 1);
    }
  }
  return count;
}

}  // namespace

std::string DwarfNames::Of(Dwarf_Die function, int depth) {
  const Dwarf_Die declaration = DeclarationOf(function);
  const auto known = by_declaration_.find(declaration.addr);
  if (known != by_declaration_.end()) return known->second;

  std::string_view linkage = Text(function, DW_AT_linkage_name);
  if (linkage.empty()) linkage = Text(function, DW_AT_MIPS_linkage_name);
  std::string name(Text(function, DW_AT_name));
  // In C a linkage name is an internal alias, such as glibc's __GI_memcpy.
  const bool is_mangled = linkage.starts_with("_Z") || linkage.starts_with("_R");
  if (std::string readable = is_mangled ? ReadableName(linkage) : "";
      is_mangled && readable != linkage) {
    name = std::move(readable);
  } else if (!name.empty() && depth < kMaxDepth) {
    name = ScopeOf(declaration, depth) + name;  // gcc mangles only what other units can call.
  }
  return by_declaration_[declaration.addr] = name;
}

std::string DwarfNames::ScopeOf(Dwarf_Die declaration, int depth) {
  const bool is_call_operator = Text(declaration, DW_AT_name).starts_with("operator()");
  std::string scope;
  std::optional<Dwarf_Die> outer;
  for (Dwarf_Die& ancestor : AncestorsOf(declaration)) {
    const int tag = Libdw::Get().dwarf_tag(&ancestor);
    const std::string_view name = Text(ancestor, DW_AT_name);
    if (tag == DW_TAG_subprogram) {
      scope = Of(ancestor, depth + 1) + "::";
    } else if (tag == DW_TAG_namespace) {
      scope += fmt::format("{}::", name.empty() ? "(anonymous namespace)" : name);
    } else if (IsClass(tag) && !name.empty()) {
      scope += fmt::format("{}::", name);
    } else if (IsClass(tag) && outer) {
      scope += fmt::format("{{{}#{}}}::", is_call_operator ? "lambda" : "unnamed type",
                           CountUnnamedClasses(*outer, ancestor));
    }
    if (tag != DW_TAG_lexical_block) outer = ancestor;
  }
  return scope;
}

}  // namespace sonde
