# Builds against an installed Oarlock: see docs/writing-ops.md.
cmake_minimum_required(VERSION 3.25)
project(OarlockExamples LANGUAGES CXX)
find_package(Oarlock REQUIRED)
enable_testing()

oarlock_add_op_library(sequence_decay sequence_decay/decay.cc sequence_decay/decay.cu)
oarlock_add_op_test(sequence_decay sequence_decay/decay_test.cc)

oarlock_add_op_library(gap gap/gap.cc)
oarlock_add_op_test(gap gap/gap_test.cc)

oarlock_add_op_library(faster faster/faster.cc faster/relu.cu)
oarlock_add_op_test(faster faster/faster_test.cc)

find_package(Threads REQUIRED)
add_executable(predict predict/predict.cc)
target_link_libraries(predict PRIVATE Oarlock::oarlock Threads::Threads)
