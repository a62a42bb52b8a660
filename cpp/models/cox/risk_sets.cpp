#include "models/cox/risk_sets.hpp"

#include <algorithm>

#include "base/chunks.hpp"
#include "base/counting_sort.hpp"
#include "base/radix_sort.hpp"

namespace steadfit {
namespace {

// A row's place in the sweep of its stratum: the latest first, and at one time the events last.
struct SweepKey {
  static constexpr int kRowBits = 31;
  static Word of(int steps_back, int event, Index row) {
    return (2 * Word(steps_back) + Word(event)) << kRowBits | Word(row);
  }
  static int steps_back(Word word) { return int(word >> (kRowBits + 1)); }
  static int event(Word word) { return word >> kRowBits & 1; }
  static int row(Word word) { return int(word & ((Word{1} << kRowBits) - 1)); }
};

struct SortedRows {
  int latest;  // the rank from which times count back
  Words words;
  Indices first;  // of each stratum, and then the number of rows
};

SortedRows in_sweep_order(const SurvivalData& data) {
  const Index rows = data.stop.size();
  const int latest = data.stop.maxCoeff();
  const auto source = [&data, latest](Span tile, Word* words) {
    const int *const stop = data.stop.data(), *const event = data.event.data();
    for (Index i = tile.first; i < tile.end(); ++i) {
      *words++ = SweepKey::of(latest - stop[i], event[i], i);
    }
  };
  Words words = radix_sort(rows, source, SweepKey::kRowBits, bit_length(latest) + 1);
  const int strata = data.stratum.size() ? data.stratum.maxCoeff() + 1 : 1;
  if (strata == 1) return {latest, std::move(words), Indices{{0, int(rows)}}};
  auto stratum = allocate<Indices>(rows);
  parallel_tiles({rows, 1}, 2.0 * rows, [&](Span tile) {
    for (Index k = tile.first; k < tile.end(); ++k) {
      stratum[k] = data.stratum[SweepKey::row(words[k])];
    }
  });
  const Buckets places =
      counting_sort(first_integers(rows), strata, [&](int k) { return stratum[k]; });
  return {latest, words(places.items), places.first.head(strata + 1)};
}

// For each bound of a tile, how many of the ascending values are below it. The bisections advance
// together and without branches, so that none waits for its own last step.
void count_below(const std::vector<int>& values, const int* bounds, Index size, int* counts) {
  std::fill_n(counts, size, 0);
  for (int left = int(values.size()) + 1; left > 1; left -= left / 2) {
    const int half = left / 2, *const last_of_half = values.data() + half - 1;
    for (Index i = 0; i < size; ++i) counts[i] += -int(last_of_half[counts[i]] < bounds[i]) & half;
  }
}

}  // namespace

RiskSets::RiskSets(const SurvivalData& data, Ties ties)
    : ties(ties),
      order(allocate<Indices>(data.stop.size())),
      times(reserved<EventTime>(data.event.sum())) {
  const auto [latest, words, first_of_stratum] = in_sweep_order(data);
  const bool has_starts = data.start.size() > 0;
  if (has_starts) leaves = Indices::Zero(rows());
  int placed = 0, first_unused = int(rows());
  auto events = allocate<Indices>(times.capacity() + 1);  // a stratum's, as places among the words
  auto steps_back = reserved<int>(times.capacity());      // of its event times
  std::vector<int> never_at_risk;

  for (int stratum = 0; stratum + 1 < first_of_stratum.size(); ++stratum) {
    const int first = first_of_stratum[stratum], end = first_of_stratum[stratum + 1];
    int event_count = 0;
    for (int k = first; k < end; ++k) {  // without a branch, which would be a coin toss
      events[event_count] = k;
      event_count += SweepKey::event(words[k]);
    }

    // First as if every row that lasts until an event time were at risk then.
    const int first_time = int(times.size()), moved = placed - first;
    steps_back.clear();
    for (const int k : events.head(event_count)) {
      if (steps_back.empty() || steps_back.back() != SweepKey::steps_back(words[k])) {
        steps_back.push_back(SweepKey::steps_back(words[k]));
        times.push_back({k + moved, k + moved, stratum, 0, 0});
      }
      EventTime& time = times.back();
      const int row = SweepKey::row(words[k]);
      ++time.end;
      time.weight += data.weight.size() ? data.weight[row] : 1;
      const int repeats = data.frequency.size() ? int(data.frequency[row]) : 1;
      time.risk_rows = ties == Ties::kEfron ? time.risk_rows + repeats : 1;
    }
    const Span lasting{placed, rows_at_risk() - placed};
    for (int k = first; k < end; ++k) {
      order[placed < lasting.end() ? placed++ : --first_unused] = SweepKey::row(words[k]);
    }
    if (!has_starts || lasting.count == 0) continue;

    parallel_tiles({lasting.count, 1}, 20.0 * lasting.count, [&, latest = latest](Span tile) {
      const Index i = lasting.first + tile.first;
      int entries[kTileRows];
      for (Index k = 0; k < tile.count; ++k) entries[k] = latest - data.start[order[i + k]];
      count_below(steps_back, entries, tile.count, &leaves[i]);
      leaves.segment(i, tile.count).array() += first_time;
    });
    // Then without the rows that lie between two event times.
    placed = int(lasting.first);
    for (int t = first_time, i = placed; t < int(times.size()); ++t) {
      EventTime& time = times[t];
      for (; i < time.end; ++i) {
        const int row = order[i], leaving_time = std::exchange(leaves[i], 0);
        if (leaving_time <= t) {
          never_at_risk.push_back(row);
          continue;
        }
        order[placed] = row;
        leaves[placed++] = leaving_time;
      }
      time.first_event -= time.end - placed;
      time.end = placed;
    }
    for (const int row : never_at_risk) order[--first_unused] = row;
    never_at_risk.clear();
  }
  if (2 * times.size() < times.capacity()) times.shrink_to_fit();

  weight = optional_rows(data.weight, order);
  frequency = optional_rows(data.frequency, order);
  offset = optional_rows(data.offset, order);
  if (has_starts) {
    Buckets by_leaving =
        counting_sort(first_integers(placed), times.size() + 1, [&](int i) { return leaves[i]; });
    leaving = std::move(by_leaving.items);
    first_leaving = std::move(by_leaving.first);
  }
}

Indices RiskSets::first_risk_rows() const {
  Indices first = Indices::Zero(times.size() + 1);
  for (Index t = 0; t < Index(times.size()); ++t) first[t + 1] = first[t] + times[t].risk_rows;
  return first;
}

RiskSets::Intervals RiskSets::intervals() const {
  Intervals result{Indices::Zero(rows()), Indices::Zero(rows())};
  int stratum_end = int(times.size());
  for (int t = stratum_end - 1; t >= 0; --t) {
    for (int i = first_row(t); i < times[t].end; ++i) {
      result.enters[i] = t;
      result.leaves[i] = leaves.size() ? leaves[i] : stratum_end;
    }
    if (starts_stratum(t)) stratum_end = t;
  }
  return result;
}

SurvivalData RiskSets::data_of(const Indices& rows) const {
  const Index count = rows.size();
  const int last = int(times.size());
  SurvivalData data{Indices::Zero(count),        Indices::Zero(leaves.size() ? count : 0),
                    Indices::Zero(count),        Indices::Zero(count),
                    optional_rows(weight, rows), optional_rows(frequency, rows),
                    optional_rows(offset, rows)};
  auto time = times.begin();
  for (Index k = 0; k < count; ++k) {
    const int row = rows[k];
    if (row >= rows_at_risk()) continue;  // rank 0 comes before every event
    while (time->end <= row) ++time;
    data.stop[k] = last - int(time - times.begin());
    data.event[k] = row >= time->first_event;
    data.stratum[k] = time->stratum;
    if (leaves.size()) data.start[k] = last - leaves[row];
  }
  return data;
}

}  // namespace steadfit
