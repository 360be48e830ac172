cmake_minimum_required(VERSION 3.18)
project(speedgate LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

set(csrc ${PROJECT_SOURCE_DIR}/kernels/csrc)
include_directories(${csrc})
file(GLOB common_sources CONFIGURE_DEPENDS ${csrc}/*.cpp ${csrc}/ops/*.cpp)
file(GLOB simd_sources CONFIGURE_DEPENDS ${csrc}/simd/*.cpp)

# multiply_add in simd/vector.h says why.
add_compile_options(-ffp-contract=off)

option(SPEEDGATE_SANITIZE "Stop at the first fault that ASan or UBSan finds" OFF)
if(SPEEDGATE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -Og -g1)
  add_link_options(-fsanitize=address,undefined)
else()
  # The loops in simd/ are unrolled by hand; -O3 would double the time to compile them for nothing.
  set(simd_optimisation -O2 -ftree-vectorize)
endif()

nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS ${common_sources})
target_compile_options(_native PRIVATE -Wall -Wextra)
install(TARGETS _native LIBRARY DESTINATION speedgate_kernels)

# Compiles simd/ once more, with the flags that follow the name. isa.cpp tests the CPU for them.
function(add_instruction_set name)
  add_library(simd_${name} OBJECT ${simd_sources})
  target_compile_definitions(simd_${name} PRIVATE SPEEDGATE_ISA=${name})
  target_compile_options(simd_${name} PRIVATE ${simd_optimisation} -Wall -Wextra ${ARGN})
  target_link_libraries(_native PRIVATE simd_${name})
endfunction()

add_instruction_set(baseline)

# Ask the compiler: the host's processor is not the target's in a cross or universal build.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" SPEEDGATE_X86)
if(SPEEDGATE_X86)
  target_compile_definitions(_native PRIVATE SPEEDGATE_X86)
  add_instruction_set(avx2 -mavx2 -mfma)
  add_instruction_set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma)
endif()

# On Linux, torch has loaded libgomp.so.1 before we ask for it, so both use one pool of threads. On
# macOS a second copy of libomp would abort the process.
if(NOT APPLE)
  find_package(OpenMP COMPONENTS CXX)
endif()
if(OpenMP_CXX_FOUND)
  target_link_libraries(_native PRIVATE OpenMP::OpenMP_CXX)
else()
  message(WARNING "Building without OpenMP: the kernels will use one thread")
endif()
