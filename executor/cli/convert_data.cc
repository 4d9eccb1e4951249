#include "executor/cli/convert_data.h"

#include <iostream>

#include "executor/cli/data_flags.h"
#include "framework/data/conversion.h"

DEFINE_bool(to_text, false, "write MultiSlot text, as for a name that ends in .txt");
DEFINE_string(output_desc, "", "write the descriptor that reads the converted data to this file");

namespace oarlock::cli {

void ConvertData(Invocation& invocation) {
  RequireUsage(invocation.argument.empty(), "give a MODEL or --data, not both");

  if (!FLAGS_output_desc.empty()) RequireWritable(FLAGS_output_desc);
  const DataForm form = FLAGS_to_text || FLAGS_output.ends_with(".txt") ? DataForm::kMultiSlotText
                                                                        : DataForm::kBinary;
  const FeedDesc desc = StandaloneDescriptor();
  const Names files = DataFiles(FLAGS_data);
  for (const std::string& file : files) {
    std::error_code absent;
    Require(!std::filesystem::equivalent(file, FLAGS_output, absent), "--output ", FLAGS_output,
            " is one of the data files");
  }
  const Stopwatch stopwatch;
  RowAccount rows;
  WithRejectedRows(DataOptionsFor(invocation.options), [&](const DataOptions& options) {
    WriteFileAtomically(FLAGS_output, [&](File& file) {
      rows = ConvertDataset({desc, files, options}, form, file);
    });
  });
  if (!FLAGS_output_desc.empty()) {
    WriteFileAtomically(FLAGS_output_desc,
                        [&](File& file) { file.Write(ToString(ConvertedDesc(desc, form))); });
  }
  ReportRows(invocation.report, rows, stopwatch.seconds());
  std::cerr << Cat(rows, '\n');
}

}  // namespace oarlock::cli
