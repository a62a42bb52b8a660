#include "inference/scan.hpp"

#include "bindings/candidates.hpp"

namespace steadfit::bindings {
namespace {

template <class Number>
using Contiguous = py::array_t<Number, py::array::c_style>;

using Units = std::tuple<std::string, std::optional<Vector>, std::optional<Vector>>;

// Empty if it is not given.
Vector of_size(const std::optional<Vector>& given, Index size) {
  if (given && given->size() != size) throw py::value_error("misshapen scan");
  return given.value_or(Vector());
}

std::unique_ptr<Scanner> make_scanner(std::optional<std::shared_ptr<Model>> base, Index rows,
                                      bool firth, const Vector& coefficients, bool likelihood_ratio,
                                      const std::string& sandwich, const Units& units,
                                      const std::optional<Vector>& copies,
                                      const std::optional<Vector>& events, bool absorbs_constants,
                                      bool base_is_separated, bool may_drop_rows,
                                      double largest_extent, double fewest_unusual, int threads) {
  const ModelPtr model = base.value_or(nullptr);
  if (rows < 1 ||
      (model && (model->design().rows() != rows || model->design().cols() != coefficients.size() ||
                 model->coordinates().size() != coefficients.size()))) {
    throw py::value_error("misshapen scan");
  }
  const auto& [kind, frequencies, weights] = units;
  const ScanOptions options{firth ? kFirthPenalty : 0,
                            coefficients,
                            likelihood_ratio,
                            sandwich,
                            {kind, of_size(frequencies, rows), of_size(weights, rows)},
                            of_size(copies, rows),
                            of_size(events, rows),
                            absorbs_constants,
                            base_is_separated,
                            may_drop_rows,
                            largest_extent,
                            fewest_unusual};
  return run(threads, {}, [&] { return std::make_unique<Scanner>(model, rows, options); });
}

// Each member of a Finding, with one value for each candidate, and the evidence, with one row.
std::pair<std::map<std::string, Vector>, RowMatrix> findings_of(
    const Scanner& scanner, const std::vector<CandidateColumn>& columns,
    const std::optional<Vector>& cutoffs, int threads, const Progress& progress) {
  const Vector each = of_size(cutoffs, columns.size());
  const std::vector<Finding> findings =
      run(threads, progress, [&] { return scanner.scan(columns, each); });
  std::map<std::string, Vector> table;
  const auto add = [&](const char* name, const std::function<double(const Finding&)>& member) {
    Vector& values = table[name] = Vector(findings.size());
    for (Index j = 0; j < values.size(); ++j) values[j] = member(findings[j]);
  };
  for (const auto& [name, member] : {std::pair("estimate", &Finding::estimate),
                                     {"se", &Finding::se},
                                     {"model_variance", &Finding::model_variance},
                                     {"lower", &Finding::lower},
                                     {"upper", &Finding::upper},
                                     {"ratio", &Finding::ratio},
                                     {"loglik", &Finding::loglik}}) {
    add(name, [member = member](const Finding& finding) { return finding.*member; });
  }
  for (const auto& [name, member] : {std::pair("n", &Tally::observations),
                                     {"events", &Tally::events},
                                     {"carriers", &Tally::carriers},
                                     {"carrier_events", &Tally::carrier_events},
                                     {"unusual", &Tally::unusual},
                                     {"sum", &Tally::sum}}) {
    add(name, [member = member](const Finding& finding) { return finding.tally.*member; });
  }
  add("route", [](const Finding& finding) { return double(finding.route); });
  add("is_separated", [](const Finding& finding) { return finding.is_separated; });
  add("opposes_data", [](const Finding& finding) {
    return finding.opposes_data ? double(*finding.opposes_data) : Finding::kUnknown;
  });
  RowMatrix evidence(findings.size(), Evidence::kFields);
  for (Index j = 0; j < evidence.rows(); ++j) evidence.row(j) = findings[j].evidence.as_row();
  return {std::move(table), std::move(evidence)};
}

auto scan_dense(const Scanner& scanner, const py::array& values, std::optional<int> missing_code,
                const std::optional<Vector>& cutoffs, int threads, const Progress& progress) {
  std::vector<CandidateColumn> columns;
  with_view_of(values, [&](const auto& view) {
    using Number = std::decay_t<decltype(view(0, 0))>;
    if (view.shape(0) != scanner.rows()) throw py::value_error("misshapen scan");
    for (Index j = 0; j < view.shape(1); ++j) {
      DenseColumn<Number> column{view.data(0, j), values.strides(0) / values.itemsize()};
      if (missing_code) column.missing_code = Number(*missing_code);
      columns.push_back(column);
    }
  });
  return findings_of(scanner, columns, cutoffs, threads, progress);
}

// Compressed sparse columns.
auto scan_listed(const Scanner& scanner, const Contiguous<std::int64_t>& starts,
                 const Contiguous<int>& rows, const Contiguous<double>& values,
                 const std::optional<Vector>& cutoffs, int threads, const Progress& progress) {
  const auto listed = Indices::Map(rows.data(), rows.size());
  int strays = 0;  // a count vectorizes on every processor, unlike a range
  for (const int row : listed) strays += unsigned(row) >= unsigned(scanner.rows());
  bool is_sound = rows.size() == values.size() && strays == 0;
  std::vector<CandidateColumn> columns;
  for (Index j = 0; j + 1 < starts.size() && is_sound; ++j) {
    const Index first = starts.at(j), end = starts.at(j + 1);
    is_sound = 0 <= first && first <= end && end <= rows.size();
    if (is_sound)
      columns.push_back(ListedColumn{rows.data() + first, values.data() + first, end - first});
  }
  if (!is_sound) throw py::value_error("misshapen scan");
  return findings_of(scanner, columns, cutoffs, threads, progress);
}

}  // namespace

void bind_scan(py::module_& module) {
  py::class_<Scanner>(module, "Scanner")
      .def(py::init(&make_scanner), "base"_a, "rows"_a, "firth"_a, "coefficients"_a,
           "likelihood_ratio"_a, "sandwich"_a, "units"_a, "copies"_a, "events"_a,
           "absorbs_constants"_a, "base_is_separated"_a, "may_drop_rows"_a, "largest_extent"_a,
           "fewest_unusual"_a, "threads"_a)
      .def("scan_dense", scan_dense, "values"_a, "missing_code"_a, "cutoffs"_a, "threads"_a,
           "progress"_a)
      .def("scan_listed", scan_listed, "starts"_a, "rows"_a, "values"_a, "cutoffs"_a, "threads"_a,
           "progress"_a);
}

}  // namespace steadfit::bindings
