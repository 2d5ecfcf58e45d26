#include "profile/short_name.h"

#include <algorithm>

namespace sonde {
namespace {

bool StartsCharacter(char byte) { return (byte & 0xc0) != 0x80; }

size_t Characters(const std::string& text) { return std::ranges::count_if(text, StartsCharacter); }

// Brackets at depth `limit` lose their contents. Unbalanced ones, as in operator<, change nothing.
std::string Collapsed(const std::string& name, int limit) {
  std::string text;
  int depth = 0;
  size_t opened = 0;
  for (size_t i = 0; i < name.size(); ++i) {
    if (name[i] == '>' || name[i] == ')') {
      // Go has its receivers in brackets: http.(*conn).serve.
      const bool stays = i - opened <= 4 || name[opened + 1] == '*';
      if (depth == limit) text += stays ? name.substr(opened + 1, i - opened - 1) : "...";
      if (--depth < 0) return name;
    }
    if (depth < limit) text += name[i];
    if ((name[i] == '<' || name[i] == '(') && ++depth == limit) opened = i;
  }
  return depth == 0 ? text : name;
}

}  // namespace

std::string ShortName(const std::string& name, size_t width) {
  std::string text = name;
  for (int limit = 3; limit > 0 && Characters(text) > width; --limit) text = Collapsed(name, limit);
  const size_t length = Characters(text);
  if (length <= width || width < 4) return text;
  // The end says more than the namespaces do.
  const size_t head = (width - 3) / 3;
  const size_t tail = width - 3 - head;
  std::string shortened;
  size_t seen = 0;
  for (const char byte : text) {
    if (StartsCharacter(byte) && seen++ == head) shortened += "...";
    if (seen <= head || seen > length - tail) shortened += byte;
  }
  return shortened;
}

}  // namespace sonde
