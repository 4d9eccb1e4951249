// The native module's entry: its errors, its logging, and Ctrl-C.
#include <glog/logging.h>

#include <csignal>

#include "executor/runtime/plugins.h"
#include "framework/base/allowed_files.h"
#include "framework/base/causes.h"
#include "framework/base/version.h"
#include "framework/data/batch_reader.h"
#include "python_tools/bindings/bindings.h"

namespace oarlock::python {
namespace {

struct sigaction handler_before;

bool CtrlCRaisesHere() {
  const nb::module_ signal = nb::module_::import_("signal");
  const nb::module_ threading = nb::module_::import_("threading");
  return threading.attr("current_thread")().is(threading.attr("main_thread")()) &&
         signal.attr("getsignal")(SIGINT).is(signal.attr("default_int_handler"));
}

// Libraries such as Polars put a handler of their own before Python's.
void StopReaders(int signal, siginfo_t* info, void* context) {
  InterruptReaders();
  (handler_before.sa_flags & SA_SIGINFO) != 0 ? handler_before.sa_sigaction(signal, info, context)
                                              : handler_before.sa_handler(signal);
}

// While it lives, SIGINT also stops the readers.
class StopOnSignal {
 public:
  StopOnSignal() {
    struct sigaction now{};
    sigaction(SIGINT, nullptr, &now);
    outermost_ = now.sa_sigaction != &StopReaders && now.sa_handler != SIG_DFL &&
                 now.sa_handler != SIG_IGN && InPython(&CtrlCRaisesHere);
    if (!outermost_) return;
    handler_before = now;
    now.sa_sigaction = &StopReaders;
    now.sa_flags |= SA_RESTART | SA_SIGINFO;
    sigaction(SIGINT, &now, nullptr);
  }
  ~StopOnSignal() {
    if (!outermost_) return;
    sigaction(SIGINT, &handler_before, nullptr);
    ResumeReaders();
  }
  StopOnSignal(const StopOnSignal&) = delete;
  StopOnSignal& operator=(const StopOnSignal&) = delete;

 private:
  bool outermost_;
};

}  // namespace

void Interruptibly(FunctionRef<void()> work) {
  try {
    const StopOnSignal stop;
    const ReleasedGil release;
    work();
  } catch (const Error&) {
    if (PyErr_CheckSignals() == 0) throw;
    throw nb::python_error();
  }
}

}  // namespace oarlock::python

NB_MODULE(_core, m) {  // NOLINT(performance-unnecessary-value-param)
  using namespace oarlock;
  using namespace oarlock::python;
  if (!google::IsGoogleLoggingInitialized()) {
    FLAGS_logtostderr = true;
    google::InitGoogleLogging("oarlock");
    google::InstallPrefixFormatter([](std::ostream& out, const google::LogMessage& message, void*) {
      out << (message.severity() == google::GLOG_INFO ? "note:" : "warning:");
    });
  }
  nb::set_leak_warnings(false);
  m.attr("Error") = nb::steal(PyErr_NewExceptionWithDoc(
      "oarlock.Error", "Bad input or a failed run, with the text that the command line gives.",
      PyExc_RuntimeError, nullptr));
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& error) {
          PyErr_SetObject(static_cast<PyObject*>(type), ToText(error.what()).ptr());
        } catch (const std::filesystem::filesystem_error& error) {
          PyErr_SetObject(static_cast<PyObject*>(type), ToText(CauseOf(error)).ptr());
        }
      },
      m.attr("Error").ptr());
  m.attr("version") = kVersion;
  m.def("load_op_library", &LoadOpLibrary);
  m.def("allow_files", &AllowFiles);
  BindValues(m);
  BindPrograms(m);
  BindRunning(m);
  BindData(m);
  BindTraining(m);
  BindRegression(m);
  BindHarness(m);
}
