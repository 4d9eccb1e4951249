#include "executor/runtime/text_rows.h"

#include "executor/runtime/data_pass.h"
#include "framework/data/narrowing.h"
#include "framework/data/record_batch.h"
#include "kernels/tensor/cast.h"

namespace oarlock {

struct TextRows::Parser {
  explicit Parser(const FeedDesc& desc)
      : rows(desc),
        lines(desc.format == TextFormat::kMultiSlot ? NewMultiSlotParser(desc)
                                                    : NewWordParser(desc)) {}

  void Parse(std::string_view text) {
    Require(text.size() <= kMaxLineBytes, "a batch of text is limited to ", kMaxLineBytes >> 20,
            " MiB");
    text = WithoutByteOrderMark(text);
    piece.storage.assign(text.size() + 2 * kVectorSlack + 1, '\n');
    char* start = piece.storage.data() + kVectorSlack;
    std::ranges::copy(text, start);
    if (rows.desc().header) {
      const size_t begin = std::min(text.find_first_not_of("\r\n"), text.size());
      piece.header = FirstLine(text.substr(begin));
      std::fill_n(start + begin, piece.header.size(), ' ');
    }
    piece.bytes = {start, text.size() + 1};
    ParsedPiece result;
    lines->Parse(piece, 0, rows, result);
    if (!result.bad_rows.empty())
      Fail("line ", result.bad_rows[0].line + 1, ": ", result.bad_rows[0].reason);
    rows.Seal(chunk, rows.desc().preset());
    Require(chunk.rows > 0, "the text holds no rows");
  }

  RowBuilder rows;
  std::unique_ptr<RowParser> lines;
  FilePiece piece;
  RecordChunk chunk;
  std::shared_ptr<const RowOrder> order = std::make_shared<RowOrder>();
};

Names FedVariables(const Program& program, FeedDesc& desc) {
  Program bound = program;
  BindReader(bound, desc);
  Names variables = bound.blocks[0].ops[0].Output("Out");
  for (std::string& name : variables) name = name.substr(0, name.find("@READ"));
  return variables;
}

TextRows::TextRows(const Program& program, FeedDesc desc)
    : variables_(FedVariables(program, desc)) {
  Require(desc.pipe_command.empty() && desc.parser_library.empty() && !desc.dense_rows_vary() &&
              desc.graph_config.empty() && desc.Outputs().size() == desc.UsedSlots().size(),
          "rows in memory cannot go through a pipe command, a parser library, page views, a graph, "
          "or records that are batches; score files instead, or pass tensors");
  for (const std::string& name : variables_)
    types_.push_back(name == kEmptyName ? DataType::kNone : program.FindVar(0, name)->type.dtype);
  spec_ = std::make_shared<DataSpec>(std::move(desc), Names{"rows"});
}

TextRows::~TextRows() = default;

// A parser that failed is not used again.
NamedVariables TextRows::Parse(std::string_view text) const {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) idle_.push_back(std::make_unique<Parser>(spec_->desc));
  std::unique_ptr<Parser> parser = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();
  parser->Parse(text);
  RecordBatch batch(spec_);
  batch.Add(parser->order, 0, AllRows(parser->chunk));
  std::vector<Tensor> tensors = batch.Tensors(variables_.size());
  NamedVariables inputs;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (variables_[i] == kEmptyName) continue;
    if (const Tensor& read = tensors[i]; read.dtype() != types_[i]) {
      RequireIdsFit(batch, spec_->outputs, i, types_[i]);
      Tensor cast(types_[i], read.dims());
      cast.set_lod(read.lod());
      Context host;
      Cast(host, read.dtype(), read.raw(), cast.dtype(), cast.mutable_raw(), cast.numel());
      tensors[i] = cast;
    }
    inputs[variables_[i]] = std::move(tensors[i]);
  }
  lock.lock();
  idle_.push_back(std::move(parser));
  return inputs;
}

}  // namespace oarlock
