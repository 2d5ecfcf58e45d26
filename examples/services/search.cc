// A toy full-text search service for the demo: it indexes generated documents, then answers
// generated queries at a steady pace until it is stopped. It knows nothing of Sonde.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <random>
#include <string>
#include <string_view>
#include <thread>
#include <unordered_map>
#include <vector>

namespace search {

constexpr int kDocuments = 20'000;
constexpr int kWordsPerDocument = 40;
constexpr int kVocabulary = 3'000;
constexpr size_t kPageSize = 10;

struct Posting {
  int document;
  int count;
};

struct Hit {
  int document;
  double score;
};

using Index = std::unordered_map<std::string, std::vector<Posting>>;

// A few words are frequent and most are rare, as in real text.
std::string RandomWord(std::mt19937& random) {
  const double rank = std::pow(kVocabulary, std::uniform_real_distribution<>()(random));
  std::string word;
  for (auto code = static_cast<unsigned>(rank) * 2654435761U; code != 0; code /= 26) {
    word += static_cast<char>('a' + code % 26);
  }
  return word;
}

[[gnu::noinline]] Index BuildIndex(std::mt19937& random) {
  Index index;
  for (int document = 0; document < kDocuments; ++document) {
    for (int i = 0; i < kWordsPerDocument; ++i) {
      std::vector<Posting>& postings = index[RandomWord(random)];
      if (postings.empty() || postings.back().document != document) {
        postings.push_back({document, 0});
      }
      ++postings.back().count;
    }
  }
  return index;
}

[[gnu::noinline]] size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  for (size_t j = 0; j < row.size(); ++j) row[j] = j;
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

// The mistake that a profile should find: it scans the vocabulary even for a word that is in it.
[[gnu::noinline]] const std::vector<Posting>& CorrectSpelling(const Index& index,
                                                              std::string_view word) {
  const std::vector<Posting>* best = &index.begin()->second;
  size_t nearest = SIZE_MAX;
  for (const auto& [candidate, postings] : index) {
    const size_t distance = EditDistance(word, candidate);
    if (distance < nearest) {
      nearest = distance;
      best = &postings;
    }
  }
  return *best;
}

[[gnu::noinline]] void Score(const std::vector<Posting>& postings, std::vector<double>& scores) {
  const double rarity = std::log(1.0 + kDocuments / static_cast<double>(postings.size()));
  for (const Posting& posting : postings) {
    scores[posting.document] += rarity * std::log1p(posting.count);
  }
}

[[gnu::noinline]] std::vector<Hit> Rank(const std::vector<double>& scores) {
  std::vector<Hit> hits;
  for (int document = 0; document < kDocuments; ++document) {
    if (scores[document] > 0) hits.push_back({document, scores[document]});
  }
  const size_t page = std::min(hits.size(), kPageSize);
  std::partial_sort(hits.begin(), hits.begin() + static_cast<std::ptrdiff_t>(page), hits.end(),
                    [](const Hit& a, const Hit& b) { return a.score > b.score; });
  hits.resize(page);
  return hits;
}

[[gnu::noinline]] size_t HandleQuery(const Index& index, const std::vector<std::string>& words) {
  std::vector<double> scores(kDocuments);
  for (const std::string& word : words) Score(CorrectSpelling(index, word), scores);
  return Rank(scores).size();
}

}  // namespace search

int main() {
  std::mt19937 random(1);
  const search::Index index = search::BuildIndex(random);
  for (size_t queries = 1, hits = 0;; ++queries) {
    const auto start = std::chrono::steady_clock::now();
    hits += search::HandleQuery(index, {search::RandomWord(random), search::RandomWord(random)});
    if (queries % 100'000 == 0) std::printf("%zu queries, %zu hits\n", queries, hits);
    // Busy for about a third of the time.
    std::this_thread::sleep_for(2 * (std::chrono::steady_clock::now() - start));
  }
}
