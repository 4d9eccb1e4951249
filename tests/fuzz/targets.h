// What the fuzzer does with an input, for each reader. A target may throw Error, or run out of
// memory. Any other exception would reach a user without its cause, and counts as a fault.
#pragma once

#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "framework/program/program.h"

namespace oarlock::fuzz {

// Checks the program, and runs it on made-up values of the types that it declares.
void RunProgram(std::string_view input);
// Changes one attribute, argument, op or declaration.
void Mutate(Program& program, std::mt19937& random);

void ReadParameters(std::string_view input);
// An archive, or the members to put in one.
void ReadArrays(std::string_view input);
// A descriptor, then the contents of a file for it.
void ReadRows(std::string_view input);
void ReadDataset(std::string_view input);
// A manifest, its variables, then a hashed table.
void ReadCheckpoint(std::string_view input);

}  // namespace oarlock::fuzz
