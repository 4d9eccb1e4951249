#include "operators/reader/device_packer.h"

#include <array>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "framework/data/vector_loops.h"
#include "kernels/feed/unpack.h"

namespace oarlock {
namespace {

constexpr int kPackers = 2;
constexpr int64_t kParcels = 4;
constexpr int64_t kWordBytes = 4;
constexpr int64_t kAlignedWords = 64;  // what cuBLAS and cuDNN may assume of a tensor

// One batch on its way to the device.
struct Parcel {
  struct Piece {
    const void* data;
    int64_t bytes;
    bool is_int64;
  };

  void Pack() {
    std::vector<Tensor*> pointers;
    pointers.reserve(tensors.size());
    for (Tensor& tensor : tensors) pointers.push_back(&tensor);
    batch->Fill(pointers);
    table.clear();
    words = 0;
    pieces.clear();
    lods.clear();
    for (Tensor& tensor : tensors) {
      pieces.push_back({tensor.raw(), tensor.bytes(), tensor.dtype() == DataType::kInt64});
      if (tensor.lod().empty()) continue;
      // A LoD that slots share is sent once.
      lods.empty() || lods.back() != tensor.lod() ? lods.push_back(tensor.lod())
                                                  : tensor.set_lod(lods.back());
    }
    for (const LoD& lod : lods) {
      for (int level = 0; level < lod.levels(); ++level)
        pieces.push_back(
            {lod[level].data(), std::ssize(lod[level]) * int64_t{sizeof(int64_t)}, true});
    }
    auto packed_words = static_cast<int64_t>(pieces.size() * sizeof(PackedSlot) / kWordBytes);
    for (const Piece& piece : pieces) {
      const bool widened =
          piece.is_int64 &&
          RangeOf(static_cast<const uint64_t*>(piece.data), piece.bytes / 8).second <= UINT32_MAX;
      const PackedSlot& slot =
          table.emplace_back(words, piece.bytes / kWordBytes, packed_words, widened ? 1 : 0);
      words += (slot.words + kAlignedWords - 1) / kAlignedWords * kAlignedWords;
      packed_words += slot.words >> slot.widened;
    }
    pinned->Reserve(packed_words * kWordBytes);
    auto* packed = reinterpret_cast<uint32_t*>(pinned->mutable_data());
    std::ranges::copy(table, reinterpret_cast<PackedSlot*>(packed));
    for (size_t i = 0; i < table.size(); ++i) {
      if (table[i].words == 0) continue;
      if (table[i].widened == 0) {
        memcpy(packed + table[i].from, pieces[i].data, pieces[i].bytes);
      } else {
        std::copy_n(static_cast<const int64_t*>(pieces[i].data), pieces[i].bytes / 8,
                    packed + table[i].from);
      }
    }
    arrived->Reserve(packed_words * kWordBytes);
    stream->UploadPinned(arrived->mutable_data(), packed, packed_words * kWordBytes);
    stream->Wait();
  }

  std::shared_ptr<Device> stream;
  std::unique_ptr<Buffer> pinned;
  std::unique_ptr<Buffer> arrived;
  std::vector<Tensor> tensors;  // on the host
  std::vector<LoD> lods;
  std::vector<Piece> pieces;      // the tensors, then each level of each LoD
  std::vector<PackedSlot> table;  // likewise
  int64_t words = 0;

  std::unique_ptr<Batch> batch;  // null at the end
  RowAccount account;
  double progress = 0;
  std::exception_ptr error;
  bool ready = false;
};

class Packer final : public BatchReader {
 public:
  Packer(const DeviceName& device, std::unique_ptr<BatchReader> reader)
      : reader_(std::move(reader)) {
    for (Parcel& parcel : parcels_) {
      parcel.stream = LeaseDevice(device);
      parcel.pinned = std::make_unique<Buffer>(Place::Pinned(*parcel.stream));
      parcel.arrived = std::make_unique<Buffer>(Place::Of(parcel.stream.get()));
      parcel.tensors.resize(slots().size());
    }
    for (std::jthread& thread : threads_) thread = std::jthread([this] { Work(); });
  }
  ~Packer() override {
    DropBatch();
    Update([&] { closed_ = true; });
    reader_->Cancel();
  }

  const std::vector<FeedSlot>& slots() const override { return reader_->slots(); }
  RowAccount account() const override { return account_; }
  double progress() const override { return progress_; }
  void Cancel() override { reader_->Cancel(); }

  std::unique_ptr<Batch> Next() override {
    std::unique_lock lock(mutex_);
    Require(given_ == returned_, "a packed batch must be let go before the next is taken");
    Parcel& parcel = parcels_[given_ % kParcels];
    changed_.wait(lock, [&] { return parcel.ready; });
    if (parcel.error) std::rethrow_exception(parcel.error);
    account_ = parcel.account;
    progress_ = parcel.progress;
    if (!parcel.batch) return nullptr;
    ++given_;
    return std::make_unique<Lent>(*this, parcel);
  }

 private:
  class Lent final : public DeviceBatch {
   public:
    Lent(Packer& packer, Parcel& parcel) : packer_(packer), parcel_(parcel) {}
    ~Lent() override {
      try {
        // After a step that failed, the kernel may not yet have read the parcel.
        if (user_ != nullptr) user_->Wait();
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): that step reports its own fault
      }
      parcel_.batch.reset();
      packer_.Update([&] {
        parcel_.ready = false;
        ++packer_.returned_;
      });
    }

    int64_t rows() const override { return parcel_.batch->rows(); }
    void Fill(std::span<Tensor* const> tensors) const override { parcel_.batch->Fill(tensors); }
    std::string PlaceOf(int64_t row) const override { return parcel_.batch->PlaceOf(row); }
    std::string IdOf(int64_t row) const override { return parcel_.batch->IdOf(row); }
    std::string ContentOf(int64_t row) const override { return parcel_.batch->ContentOf(row); }
    uint64_t UserOf(int64_t row) const override { return parcel_.batch->UserOf(row); }

    void Unpack(Context& context, std::span<Tensor* const> tensors) const override {
      user_ = context.device();
      std::shared_ptr<Buffer>& memory = packer_.unpacked_;
      if (!memory) memory = std::make_shared<Buffer>(context.place());
      memory->Reserve((parcel_.words + 1) * kWordBytes);
      context.ForEach(parcel_.words,
                      UnpackSlots{reinterpret_cast<const PackedSlot*>(parcel_.arrived->data()),
                                  std::ssize(parcel_.table),
                                  reinterpret_cast<uint32_t*>(memory->mutable_data())});
      for (size_t i = 0; i < tensors.size(); ++i) {
        if (tensors[i] == nullptr) continue;
        tensors[i]->ResizeLike(parcel_.tensors[i]);
        tensors[i]->UseBuffer(memory, parcel_.table[i].first * kWordBytes);
      }
      // The last batch's offsets have just been overwritten, and this run may still hold them.
      for (const LoD& lod : packer_.mirrored_) {
        for (int level = 0; level < lod.levels(); ++level)
          context.AddMirror(lod[level].data(), nullptr, nullptr);
      }
      packer_.mirrored_ = parcel_.lods;
      const PackedSlot* slot = parcel_.table.data() + tensors.size();
      for (const LoD& lod : parcel_.lods) {
        for (int level = 0; level < lod.levels(); ++level) {
          context.AddMirror(
              lod[level].data(),
              reinterpret_cast<const int64_t*>(memory->data() + slot++->first * kWordBytes),
              lod.owner());
        }
      }
    }

   private:
    Packer& packer_;
    Parcel& parcel_;
    mutable Device* user_ = nullptr;
  };

  void Update(FunctionRef<void()> change) {
    const std::scoped_lock lock(mutex_);
    change();
    changed_.notify_all();
  }

  // Null if there is no more to do.
  Parcel* Claim() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || claimed_ < returned_ + kParcels; });
    return closed_ ? nullptr : &parcels_[claimed_++ % kParcels];
  }

  void Work() {
    const ThreadBudget alone(1);
    while (true) {
      std::unique_lock turn(reading_);
      Parcel* parcel = drained_ ? nullptr : Claim();
      if (parcel == nullptr) return;
      try {
        drained_ = true;  // stays so if the reader fails
        parcel->batch = reader_->Next();
        parcel->account = reader_->account();
        parcel->progress = reader_->progress();
        drained_ = !parcel->batch;
        turn.unlock();
        if (parcel->batch) parcel->Pack();
      } catch (const std::exception&) {
        parcel->error = std::current_exception();
      }
      Update([&] { parcel->ready = true; });
    }
  }

  std::unique_ptr<BatchReader> reader_;
  std::mutex reading_;  // guards reader_ and drained_
  bool drained_ = false;
  std::array<Parcel, kParcels> parcels_;
  std::shared_ptr<Buffer> unpacked_;
  std::vector<LoD> mirrored_;  // those in unpacked_
  RowAccount account_;
  double progress_ = 0;
  std::mutex mutex_;  // guards the rest, and each parcel's `ready`
  std::condition_variable changed_;
  int64_t claimed_ = 0;
  int64_t given_ = 0;
  int64_t returned_ = 0;
  bool closed_ = false;
  std::array<std::jthread, kPackers> threads_;  // last, so that they are joined first
};

}  // namespace

std::shared_ptr<BatchReader> PackedFor(const std::string& device,
                                       std::unique_ptr<BatchReader> reader) {
  const DeviceName name = DeviceName::Parse(device);
  if (name.is_cpu()) return reader;
  return std::make_shared<Packer>(name, std::move(reader));
}

}  // namespace oarlock
