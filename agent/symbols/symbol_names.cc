#include "agent/symbols/symbol_names.h"

#include <malloc.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#define HAVE_DECL_BASENAME 1  // Otherwise libiberty declares it, differently from glibc.
#include <demangle.h>

namespace sonde {
namespace {

constexpr size_t npos = std::string_view::npos;

// Mangled names refer back to their own parts, so a short one can stand for an endless text.
constexpr size_t kMaxMangledSize = 4096;
constexpr size_t kMaxDemangledSize = 16 << 10;
constexpr size_t kMaxTreeSize = 16 << 10;

// What `print` sends to its callback, unless it fails or sends too much. libiberty's callbacks
// cannot ask it to stop, hence the jump, which crosses only C frames.
template <typename Print>
std::optional<std::string> Collect(Print print) {
  struct Output {
    std::string text;
    std::jmp_buf too_long;
  };
  const auto output = std::make_unique<Output>();
  if (setjmp(output->too_long) != 0) return std::nullopt;
  const auto append = [](const char* piece, size_t size, void* opaque) {
    auto* to = static_cast<Output*>(opaque);
    if (to->text.size() + size > kMaxDemangledSize) std::longjmp(to->too_long, 1);
    to->text.append(piece, size);
  };
  if (print(append, output.get()) == 0) return std::nullopt;
  return std::move(output->text);
}

// libiberty counts through the lifetimes that a type binds even where it prints nothing.
bool BindsTooManyLifetimes(std::string_view mangled) {
  constexpr std::string_view kBase62 =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  for (size_t at = mangled.find('G', 1); at != npos; at = mangled.find('G', at + 1)) {
    if (mangled[at - 1] != 'F' && mangled[at - 1] != 'D') continue;
    const size_t end = mangled.find_first_not_of(kBase62, at + 1);
    if (end != npos && mangled[end] == '_' && end - at > 3) return true;
  }
  return false;
}

std::optional<std::string> DemangleRust(const std::string& mangled) {
  if (mangled.starts_with("_R") && BindsTooManyLifetimes(mangled)) return std::nullopt;
  return Collect([&](demangle_callbackref append, void* output) {
    return rust_demangle_callback(mangled.c_str(), DMGL_NO_OPTS, append, output);
  });
}

std::array<const demangle_component*, 2> ChildrenOf(const demangle_component& node) {
  switch (node.type) {
    case DEMANGLE_COMPONENT_NAME:
    case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
    case DEMANGLE_COMPONENT_FUNCTION_PARAM:
    case DEMANGLE_COMPONENT_SUB_STD:
    case DEMANGLE_COMPONENT_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_OPERATOR:
    case DEMANGLE_COMPONENT_CHARACTER:
    case DEMANGLE_COMPONENT_NUMBER:
    case DEMANGLE_COMPONENT_UNNAMED_TYPE:
    case DEMANGLE_COMPONENT_CTOR:
    case DEMANGLE_COMPONENT_DTOR:
    case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
      return {};
    case DEMANGLE_COMPONENT_LAMBDA:
    case DEMANGLE_COMPONENT_DEFAULT_ARG:
      return {node.u.s_unary_num.sub, nullptr};
    default:
      return {node.u.s_binary.left, node.u.s_binary.right};
  }
}

// Bounding the output is not enough: libiberty searches a tree for parameter packs without
// printing, and takes stack space for every pair of a template and a reference to a template
// parameter. `nodes` is the block that holds the tree. What points elsewhere belongs to some other
// kind of leaf.
bool IsCheapToPrint(const demangle_component* root, void* nodes) {
  const size_t block_size = malloc_usable_size(nodes);
  size_t templates = 0;
  size_t references = 0;
  std::vector<const demangle_component*> pending = {root};
  for (size_t visited = 0; !pending.empty(); ++visited) {
    if (visited == kMaxTreeSize) return false;
    const demangle_component& node = *pending.back();
    pending.pop_back();
    if (node.type == DEMANGLE_COMPONENT_TEMPLATE) ++templates;
    const bool is_reference = node.type == DEMANGLE_COMPONENT_REFERENCE ||
                              node.type == DEMANGLE_COMPONENT_RVALUE_REFERENCE;
    for (const demangle_component* child : ChildrenOf(node)) {
      const size_t offset = reinterpret_cast<uintptr_t>(child) - reinterpret_cast<uintptr_t>(nodes);
      if (offset % sizeof node != 0 || offset / sizeof node >= block_size / sizeof node) continue;
      if (is_reference && child->type == DEMANGLE_COMPONENT_TEMPLATE_PARAM) ++references;
      pending.push_back(child);
    }
  }
  return templates * references <= kMaxTreeSize;
}

// libiberty keeps the parameters of a function that encloses a lambda or a local class, as in
// "f(int) const::{lambda(char)#1}". The lambda's own stay, as they tell it from its siblings.
std::string WithoutEnclosingParameters(std::string_view name) {
  std::string result;
  std::vector<size_t> open;
  while (!name.empty()) {
    const char next = name.front();
    name.remove_prefix(1);
    if (next == '(') open.push_back(result.size());
    result += next;
    if (next != ')' || open.empty()) continue;
    const size_t start = open.back();
    open.pop_back();
    std::string_view rest = name;
    for (const std::string_view qualifier : {" const", " volatile", " &&", " &"}) {
      if (rest.starts_with(qualifier)) rest.remove_prefix(qualifier.size());
    }
    if (!rest.starts_with("::") || result.ends_with("(anonymous namespace)") ||
        result.ends_with("operator()") || start == 0 || result[start - 1] == ' ') {
      continue;
    }
    result.resize(start);
    name = rest;
  }
  return result;
}

std::string WithoutAbiTags(std::string name) {
  for (size_t at = name.find("[abi:"); at != npos; at = name.find("[abi:", at)) {
    const size_t end = name.find(']', at);
    if (end == npos) break;
    name.erase(at, end + 1 - at);
  }
  return name;
}

std::optional<std::string> DemangleCpp(const std::string& symbol) {
  const size_t suffix = std::min(symbol.find('.'), symbol.size());
  const std::string mangled = symbol.substr(0, suffix);
  void* nodes = nullptr;
  demangle_component* root = cplus_demangle_v3_components(mangled.c_str(), DMGL_NO_OPTS, &nodes);
  if (root == nullptr) return std::nullopt;
  const std::unique_ptr<void, decltype(&std::free)> owner(nodes, &std::free);
  if (!IsCheapToPrint(root, nodes)) return std::nullopt;
  const std::optional<std::string> name = Collect([&](demangle_callbackref append, void* output) {
    return cplus_demangle_print_callback(DMGL_NO_OPTS, root, append, output);
  });
  if (!name) return std::nullopt;
  // A thunk's name ends with the parameters of its target, which go as if it enclosed something.
  const std::string scope = mangled.starts_with("_ZT") ? "::" : "";
  std::string readable = WithoutEnclosingParameters(*name + scope);
  readable.resize(readable.size() - scope.size());
  return WithoutAbiTags(std::move(readable)) + symbol.substr(suffix);
}

// Removes an ending such as ".isra" or ".isra.0".
bool RemoveSuffix(std::string_view& symbol, std::string_view suffix) {
  std::string_view rest = symbol;
  const size_t last_letter = rest.find_last_not_of("0123456789");
  if (last_letter != npos && rest[last_letter] == '.') rest = rest.substr(0, last_letter);
  if (rest.size() <= suffix.size() || !rest.ends_with(suffix)) return false;
  symbol = rest.substr(0, rest.size() - suffix.size());
  return true;
}

}  // namespace

std::string ReadableName(std::string_view symbol) {
  constexpr std::array<std::string_view, 7> kCopySuffixes = {
      ".constprop", ".isra", ".part", ".lto_priv", ".localalias", ".llvm", ".__uniq"};
  const auto remove = [&](std::string_view suffix) { return RemoveSuffix(symbol, suffix); };
  bool is_cold = false;
  for (bool removed = true; removed;) {
    removed = remove(".cold");
    is_cold = is_cold || removed;
    removed = removed || std::ranges::any_of(kCopySuffixes, remove);
  }

  const std::string mangled(symbol);
  std::optional<std::string> name;
  if (mangled.size() <= kMaxMangledSize) {
    // Rust's older names are also valid C++ ones, which would keep their hashes.
    if (mangled.starts_with("_R") || mangled.starts_with("_ZN")) name = DemangleRust(mangled);
    if (!name && mangled.starts_with("_Z")) name = DemangleCpp(mangled);
  }
  return name.value_or(mangled) + (is_cold ? ".cold" : "");
}

bool IsBetterAlias(std::string_view name, std::string_view other) {
  const auto rank = [](std::string_view text) {
    return std::tuple(text.find_first_not_of('_'), text.size(), text);
  };
  return rank(name) < rank(other);
}

}  // namespace sonde
