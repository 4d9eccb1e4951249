#include "operators/sparse/hashed_table.h"

#include <algorithm>
#include <cmath>

#include "framework/base/parallel.h"
#include "kernels/math/activation.h"
#include "kernels/math/random.h"

namespace oarlock {
namespace {

constexpr int64_t kAbsent = RowStore::kAbsent;
constexpr int64_t kMissCost = 64;
constexpr int64_t kAhead = 16;
constexpr double kMostAge = 64;

// Rows are too short to pay for a call of memcpy.
inline void CopyRow(float* to, const float* from, int64_t width) {
  constexpr int64_t kRun = 4;
  const auto copy = [&](int64_t at) { std::memcpy(to + at, from + at, kRun * sizeof(float)); };
  if (width < kRun) {
    for (const int64_t at : {int64_t{0}, width / 2, width - 1}) to[at] = from[at];
    return;
  }
  for (int64_t at = 0; at + kRun < width; at += kRun) copy(at);
  copy(width - kRun);
}

void Draw(const TableColumn& column, int64_t id, float* values) {
  const FirstValues& first = column.first;
  if (first.kind == FirstValues::kConstant) {
    std::fill_n(values, column.width, first.a);
  } else if (first.kind == FirstValues::kUniform) {
    const DrawUniform<float> draw{RandomStream(first.seed, id), first.a, first.b, values};
    for (int64_t i = 0; i < column.width; ++i) draw(i);
  } else {
    static const float kTwoDeviations = std::erf(std::sqrt(2.0F));
    static thread_local Context context;
    const DrawSigned<float> draw{RandomStream(first.seed, id),
                                 first.kind == FirstValues::kNormal ? 1 : kTwoDeviations, values};
    for (int64_t i = 0; i < column.width; ++i) draw(i);
    Activate(context, {Activation::kNormalQuantile, first.a, first.b}, values, values,
             column.width);
  }
  std::fill_n(values, first.zeros, 0);
}

void SetId(const RowStore& store, int64_t row, int64_t id) {
  std::memcpy(store.record(row), &id, sizeof(id));
  store.score(row) = 0;
}

// Leaves a sixteenth free, since choosing takes a pass over all rows.
void Evict(RowStore& store, int64_t most) {
  if (store.rows() > most) store.Erase(store.Lowest(store.rows() - (most - most / 16)));
}

int64_t Fitting(int64_t bytes, const RowStore& store) {
  return bytes / (store.stride() + RowStore::kMostIndexBytes);
}

}  // namespace

void HashedTable::AddColumn(const TableColumn& column) {
  const int64_t kept = rows_.stride();
  if (const auto same = std::ranges::find(columns_, column.name, &TableColumn::name);
      same != columns_.end()) {
    OffsetOf(column.name, column.width);
    *same = column;
  } else {
    width_ += column.width;
    columns_.push_back(column);
  }
  if (kept != RowStore::StrideFor(width_) || rows_.mapped()) {
    RowStore wider(width_);
    for (int64_t row = wider.Extend(rows_.rows()); row < wider.rows(); ++row) {
      StartRow(wider, row, rows_.id(row));
      std::memcpy(wider.record(row), rows_.record(row), kept);
    }
    wider.Index(0);
    rows_ = std::move(wider);
  }
  Require(MostRows() > 0, "a limit of ", limits_.max_bytes, " bytes leaves no room for a row of ",
          Quoted(name_));
}

int64_t HashedTable::OffsetOf(const std::string& column, int64_t width) const {
  int64_t offset = 0;
  for (const TableColumn& other : columns_) {
    if (other.name == column && other.width == width) return offset;
    offset += other.width;
  }
  Fail("table ", Quoted(name_), " has no column ", Quoted(column), " of width ", width);
}

int64_t HashedTable::MostRows() const {
  const int64_t bytes = limits_.max_bytes;
  return bytes == 0 ? INT64_MAX : Fitting(limits_.admit_after > 1 ? bytes / 4 * 3 : bytes, rows_);
}

int64_t HashedTable::MostCandidates() const {
  return limits_.max_bytes == 0 ? INT64_MAX : Fitting(limits_.max_bytes / 4, candidates_);
}

void HashedTable::Admit(TableStep& step, int64_t begin, int64_t end) const {
  std::fill(step.candidates.begin() + begin, step.candidates.begin() + end, kAbsent);
  if (candidates_.rows() > 0)
    candidates_.Find(std::span(step.ids).subspan(begin, end - begin), &step.candidates[begin]);
  for (int64_t i = begin; i < end; ++i) {
    const int64_t candidate = step.candidates[i];
    const auto before =
        static_cast<int64_t>(candidate == kAbsent ? 0 : *candidates_.values(candidate));
    if (step.rows[i] == kAbsent && step.sightings[i] >= limits_.admit_after - before)
      step.rows[i] = kAdmitted;
  }
}

void HashedTable::Pull(TableStep& step, std::span<const ColumnCopy<float>> copies,
                       bool training) const {
  step.rows.resize(step.ids.size());
  step.candidates.resize(step.ids.size());
  ParallelFor(std::ssize(step.ids), kMissCost + width_, [&](int64_t first, int64_t last) {
    static thread_local std::vector<float> spare;
    spare.resize(std::max<size_t>(spare.size(), width_));
    for (int64_t begin = first; begin < last; begin += RowStore::kBlock) {
      const int64_t end = std::min(last, begin + RowStore::kBlock);
      rows_.Find(std::span(step.ids).subspan(begin, end - begin), &step.rows[begin]);
      if (training) Admit(step, begin, end);
      for (int64_t i = begin; i < end; ++i) {
        const int64_t row = step.rows[i];
        if (row == kAbsent) std::fill_n(spare.data(), width_, 0);
        if (row == kAdmitted) DrawRow(step.ids[i], spare.data());
        const float* from = row >= 0 ? rows_.values(row) : spare.data();
        for (const auto& [offset, width, values] : copies)
          CopyRow(values + i * width, from + offset, width);
      }
    }
  });
}

void HashedTable::DrawRow(int64_t id, float* values) const {
  for (const TableColumn& column : columns_) {
    Draw(column, id, values);
    values += column.width;
  }
}

void HashedTable::StartRow(const RowStore& store, int64_t row, int64_t id) const {
  SetId(store, row, id);
  DrawRow(id, store.values(row));
}

void HashedTable::Push(TableStep& step, std::span<const ColumnCopy<const float>> copies) {
  Require(!rows_.mapped(), "table ", Quoted(name_), " lies in a file, and can only be read");
  const auto weight = static_cast<float>(std::exp2(age_));
  const int64_t count = std::ssize(step.ids);
  const int64_t first_new = rows_.Extend(std::ranges::count(step.rows, kAdmitted));
  int64_t next = first_new;
  for (int64_t& row : step.rows) {
    const int64_t admitted = row == kAdmitted ? 1 : 0;
    row += admitted * (next - kAdmitted);
    next += admitted;
  }
  int64_t copied = 0;
  for (const auto& copy : copies) copied += copy.width;
  ParallelFor(count, kMissCost + width_, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (i + kAhead < end && step.rows[i + kAhead] >= 0) rows_.Prefetch(step.rows[i + kAhead]);
      const int64_t row = step.rows[i];
      if (row == kAbsent) continue;
      if (row >= first_new) {
        copied < width_ ? StartRow(rows_, row, step.ids[i]) : SetId(rows_, row, step.ids[i]);
        if (step.candidates[i] != kAbsent) rows_.score(row) = candidates_.score(step.candidates[i]);
      }
      rows_.score(row) += weight * static_cast<float>(step.sightings[i]);
      for (const auto& [offset, width, values] : copies)
        CopyRow(rows_.values(row) + offset, values + i * width, width);
    }
  });
  rows_.Index(first_new);
  if (limits_.admit_after > 1 || candidates_.rows() > 0) Count(step, weight);
  Evict(rows_, MostRows());
  Evict(candidates_, MostCandidates());
  Age();
}

// Counts the sightings of the ids that still wait, and forgets those that have a row now.
void HashedTable::Count(const TableStep& step, float weight) {
  const int64_t first_new = candidates_.rows();
  std::vector<int64_t> admitted;
  for (size_t i = 0; i < step.ids.size(); ++i) {
    int64_t candidate = step.candidates[i];
    if (step.rows[i] != kAbsent) {
      if (candidate != kAbsent) admitted.push_back(candidate);
      continue;
    }
    if (candidate == kAbsent) {
      candidate = candidates_.Extend(1);
      SetId(candidates_, candidate, step.ids[i]);
      *candidates_.values(candidate) = 0;
    }
    const auto sightings = static_cast<float>(step.sightings[i]);
    *candidates_.values(candidate) += sightings;
    candidates_.score(candidate) += weight * sightings;
  }
  candidates_.Index(first_new);
  candidates_.Erase(std::move(admitted));
}

void HashedTable::Age() {
  age_ += 1 / static_cast<double>(limits_.half_life);
  if (age_ < kMostAge) return;
  age_ -= kMostAge;
  const FlushSubnormals flush;
  for (const RowStore* store : {&rows_, &candidates_}) {
    ParallelFor(store->rows(), kMissCost, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) store->score(row) *= 0x1p-64F;
    });
  }
}

void HashedTable::Replace(RowStore rows, RowStore candidates, double age) {
  rows_ = std::move(rows);
  candidates_ = std::move(candidates);
  age_ = age;
}

}  // namespace oarlock
