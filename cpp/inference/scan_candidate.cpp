#include "inference/scan_candidate.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <tuple>

#include "base/linalg.hpp"

namespace steadfit {
namespace {

// A candidate is listed if it is 0 in all but one of so many rows.
constexpr Index kRowsForEachListed = 8;
constexpr double kGap = std::numeric_limits<double>::quiet_NaN();

// Calls body(at), where at(row) is the column's value. Compilers vectorize the contiguous case.
template <class Number, class Body>
void with_access(const DenseColumn<Number>& column, const Body& body) {
  const Number* const values = column.values;
  if (column.stride == 1) return body([values](Index row) { return values[row]; });
  body([values, stride = column.stride](Index row) { return values[row * stride]; });
}

// The rows that pass a test, which few do. It gives up once there are more than `most`.
template <class Test>
std::vector<int> rows_where(Index rows, const Test& test, Index most) {
  constexpr Index kTogether = 32;
  std::vector<int> found;
  for (Index first = 0; first < rows && Index(found.size()) <= most; first += kTogether) {
    const Index count = std::min(kTogether, rows - first);
    unsigned char any = count < kTogether;
    if (!any) {
      for (Index i = 0; i < kTogether; ++i) any |= test(first + i);
    }
    if (!any) continue;
    int passed[kTogether], size = 0;
    for (Index i = 0; i < count; ++i) {
      passed[size] = int(first + i);
      size += test(first + i);
    }
    found.insert(found.end(), passed, passed + size);
  }
  return found;
}

// A sum of ones and zeros in doubles, because that vectorizes on every processor.
Index count_equal(const Vector& values, double value) {
  constexpr Index kWays = 8;
  double counts[kWays] = {};
  Index row = 0;
  for (; row + kWays <= values.size(); row += kWays) {
    for (Index k = 0; k < kWays; ++k) counts[k] += values[row + k] == value ? 1.0 : 0.0;
  }
  const Index rest = (values.tail(values.size() - row).array() == value).count();
  return Index(std::accumulate(counts, counts + kWays, 0.0)) + rest;
}

// Sums of bytes, in runs so short that narrow integers hold them.
template <class Narrow, class Term>
Index sum_over(const Bytes& values, const Term& term) {
  constexpr Index kRun = 240;
  const std::int8_t* const data = values.data();
  Index sum = 0, row = 0;
  for (; row + kRun <= values.size(); row += kRun) {
    Narrow part = 0;
    for (Index k = 0; k < kRun; ++k) part += term(data[row + k]);
    sum += part;
  }
  for (; row < values.size(); ++row) sum += term(data[row]);
  return sum;
}

Index count_equal(const Bytes& values, double value) {
  return sum_over<std::uint8_t>(values, [byte = std::int8_t(value)](auto x) { return x == byte; });
}

double total(const Vector& values) { return values.sum(); }
double total(const Bytes& values) {
  return double(sum_over<std::int16_t>(values, [](auto x) { return x; }));
}

std::pair<double, double> range(const Vector& values) {
  return {values.minCoeff(), values.maxCoeff()};
}
// Every processor compares unsigned bytes many at a time.
std::pair<double, double> range(const Bytes& values) {
  constexpr int kBias = 128;
  std::uint8_t lowest = 255, highest = 0;
  const std::int8_t* const data = values.data();
  for (Index row = 0, count = values.size(); row < count; ++row) {
    const auto biased = std::uint8_t(data[row] + kBias);
    lowest = std::min(lowest, biased);
    highest = std::max(highest, biased);
  }
  return {lowest - kBias, highest - kBias};
}

}  // namespace

CandidateRows::CandidateRows(Index count, Indices order, const Vector& copies, const Vector& events,
                             bool may_shift)
    : count_(count),
      order_(std::move(order)),
      position_(order_.size()),
      copies_(copies),
      events_(events.size() ? events : Vector::Zero(count_)),
      observations_(copies.size() ? copies.sum() : double(count_)),
      total_events_(events_.sum()),
      may_shift_(may_shift) {
  for (int row = 0; row < order_.size(); ++row) position_[order_[row]] = row;
  if (order_.size()) {
    copies_ = optional_rows(copies_, order_);
    events_ = optional_rows(events_, order_);
  }
  event_rows_ = rows_where(count_, [&](Index row) { return events_[row] != 0; }, count_);
}

Candidate::Candidate(const CandidateRows& rows, const CandidateColumn& column) : rows_(rows) {
  std::visit([this](const auto& its) { read(its); }, column);
}

template <class Number>
void Candidate::read(const DenseColumn<Number>& column) {
  const Index count = rows_.count_, most = count / kRowsForEachListed;
  const auto list_if_rare = [&](const auto& at) {
    std::vector<int> rows = rows_where(count, [&](Index row) { return at(row) != 0; }, most);
    if (Index(rows.size()) > most) return false;
    std::vector<double> values;
    for (const int row : rows) values.push_back(at(row) == column.missing_code ? kGap : at(row));
    take_listed(std::move(rows), std::move(values));
    return true;
  };
  with_access(column, [&](const auto& at) {
    if constexpr (std::is_integral_v<Number>) {
      Bytes calls(count);
      Number* const data = calls.data();
      if (column.stride == 1) {
        std::copy_n(column.values, count, data);
      } else {
        for (Index row = 0; row < count; ++row) data[row] = at(row);
      }
      const bool is_rare = count - count_equal(calls, 0) <= most;
      if (is_rare && list_if_rare([data](Index row) { return data[row]; })) return;
      const auto is_missing = [code = column.missing_code.value_or(0)](Number call) {
        return call == code;
      };
      const bool has_gaps = column.missing_code && std::memchr(data, *column.missing_code, count);
      take_dense(std::move(calls), calls_, has_gaps, is_missing);
    } else if (!list_if_rare(at)) {
      Vector values(count);
      for (Index row = 0; row < count; ++row) values[row] = at(row);
      if (column.missing_code) {
        const auto is_missing = [&, code = *column.missing_code](Index row) {
          return at(row) == code;
        };
        values(rows_where(count, is_missing, count)).setConstant(kGap);
      }
      take_dense(std::move(values));
    }
  });
}

void Candidate::read(const ListedColumn& column) {
  const auto& [rows, values, count] = column;
  const Index most = rows_.count_ / kRowsForEachListed;
  if (count <= most || count - std::count(values, values + count, 0.0) <= most) {
    return take_listed({rows, rows + count}, {values, values + count});
  }
  Vector all = Vector::Zero(rows_.count_);
  for (Index k = 0; k < count; ++k) all[rows[k]] = values[k];
  take_dense(std::move(all));
}

void Candidate::take_listed(std::vector<int> rows, std::vector<double> values) {
  if (rows_.position_.size()) {
    for (int& row : rows) row = rows_.position_[row];
  }
  if (!std::is_sorted(rows.begin(), rows.end())) {
    std::vector<std::pair<int, double>> entries;
    for (std::size_t k = 0; k < rows.size(); ++k) entries.emplace_back(rows[k], values[k]);
    std::sort(entries.begin(), entries.end(), [](auto& a, auto& b) { return a.first < b.first; });
    for (std::size_t k = 0; k < rows.size(); ++k) std::tie(rows[k], values[k]) = entries[k];
  }
  Tally tally;
  Index carriers = 0;
  for (std::size_t k = 0; k < rows.size(); ++k) {
    const int row = rows[k];
    const double value = values[k];
    if (std::isnan(value)) {
      listed_.missing.push_back(row);
      continue;
    }
    if (value == 0) continue;
    rows[carriers] = row;
    values[carriers++] = value;
    tally.carriers += copies(row);
    if (rows_.total_events_ > 0) tally.carrier_events += rows_.events_[row];
    tally.sum += copies(row) * value;
    tally.lowest = std::min(tally.lowest, value);
    tally.highest = std::max(tally.highest, value);
  }
  tally.unusual = tally.carriers;
  tally_ = tally;
  unusual_rows_ = carriers;
  rows.resize(carriers);
  values.resize(carriers);
  listed_.rows = std::move(rows);
  listed_.values = std::move(values);
  count_complete_rows();
}

void Candidate::take_dense(Vector values) {
  const bool may_have_gaps = std::isnan(values.sum());
  take_dense(std::move(values), dense_, may_have_gaps, [](double x) { return std::isnan(x); });
}

template <class Values, class Test>
void Candidate::take_dense(Values given, Values& values, bool may_have_gaps,
                           const Test& is_missing) {
  const Index count = rows_.count_;
  values = rows_.order_.size() ? Values(given(rows_.order_)) : std::move(given);
  std::vector<int>& missing = listed_.missing;
  if (may_have_gaps) {
    const auto* const data = values.data();
    missing = rows_where(count, [=](Index row) { return is_missing(data[row]); }, count);
  }
  count_complete_rows();
  const Index complete = count - missing.size();
  if (complete == 0) return;

  // For the range, a complete row stands in for the missing ones.
  if (!missing.empty()) {
    values(missing).setConstant(*std::find_if_not(values.begin(), values.end(), is_missing));
  }
  std::tie(tally_.lowest, tally_.highest) = range(values);
  values(missing).setZero();
  const Vector& weight = rows_.copies_;
  tally_.sum = weight.size() ? dot(weight, Vector(values.template cast<double>())) : total(values);
  const auto rows_at = [&](double value) {
    return count_equal(values, value) - (value == 0 ? Index(missing.size()) : 0);
  };
  const Index zeros = rows_at(0);
  Index most = zeros;
  for (const double value : {tally_.lowest, tally_.highest}) {
    if (!rows_.may_shift_ || value == 0 || !std::isfinite(value) || 2 * most > complete) continue;
    if (const Index its = rows_at(value); its > most)
      std::tie(most, usual_) = std::pair(its, value);
  }
  unusual_rows_ = complete - most;
  const auto observations_off = [&](double value, Index rows_there) {
    if (!weight.size()) return double(complete - rows_there);
    const double gaps = value == 0 ? 0 : weight(missing).sum();
    return (values.template cast<double>().array() != value).select(weight, 0.0).sum() - gaps;
  };
  tally_.carriers = observations_off(0, zeros);
  tally_.unusual = observations_off(usual_, most);
  for (const int row : rows_.event_rows_) {
    tally_.carrier_events += (values[row] != 0) * rows_.events_[row];
  }
}

void Candidate::count_complete_rows() {
  tally_.observations = rows_.observations_;
  tally_.events = rows_.total_events_;
  for (const int row : listed_.missing) {
    tally_.observations -= copies(row);
    tally_.events -= rows_.events_[row];
  }
}

const Carriers& Candidate::carriers() {
  if (is_listed() || !listed_.rows.empty()) return listed_;
  const Vector& values = dense();
  listed_.rows = rows_where(values.size(), [&](Index i) { return values[i] != 0; }, values.size());
  for (const int row : listed_.rows) listed_.values.push_back(values[row]);
  return listed_;
}

const Vector& Candidate::dense() {
  if (dense_.size() && usual_ == 0) return dense_;
  if (shifted_.size()) return shifted_;
  if (is_listed()) {
    shifted_.setZero(rows_.count_);
    shifted_(listed_.rows) = Vector::Map(listed_.values.data(), unusual_rows_);
  } else {
    shifted_.resize(rows_.count_);
    write({0, rows_.count_}, shifted_.data());
  }
  return shifted_;
}

void Candidate::write(Span rows, double* __restrict out) {
  if (is_listed()) {
    std::copy_n(&dense()[rows.first], rows.count, out);
    return;
  }
  const auto shift = [&](const auto* __restrict values, auto usual) {
    for (Index i = 0; i < rows.count; ++i) out[i] = values[i] - usual;
  };
  calls_.size() ? shift(&calls_[rows.first], int(usual_)) : shift(&dense_[rows.first], usual_);
  if (usual_ == 0) return;
  auto gap = std::lower_bound(missing().begin(), missing().end(), rows.first);
  for (; gap != missing().end() && *gap < rows.end(); ++gap) out[*gap - rows.first] = 0;
}

Vector Candidate::with_gaps() const {
  Vector values = is_listed() ? Vector::Zero(rows_.count_) : dense_;
  if (calls_.size()) values = calls_.cast<double>();
  if (is_listed()) values(listed_.rows) = Vector::Map(listed_.values.data(), unusual_rows_);
  values(listed_.missing).setConstant(kGap);
  return values;
}

}  // namespace steadfit
