cmake_minimum_required(VERSION 3.20)
project(castir LANGUAGES NONE)

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  message(FATAL_ERROR
    "castir's dialect needs a C++17 compiler. Install one: `apt install g++` on Debian or Ubuntu, "
    "`dnf install gcc-c++` on Fedora, `xcode-select --install` on macOS.")
endif()
enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# No NDEBUG: the MLIR wheels have assertions on, which changes the layout of their classes.
# The code here is not hot, so it is optimised for build time and size.
set(CMAKE_CXX_FLAGS_RELEASE "-O1")

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

# Finds the folder that a wheel of the build environment installed, without importing it.
function(find_wheel variable package)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
      "import importlib.util as u; print(u.find_spec('${package}').submodule_search_locations[0])"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} "${folder}" PARENT_SCOPE)
endfunction()
find_wheel(MLIR_ROOT mlir)
find_wheel(LLVM_ROOT llvm)

add_subdirectory(dialect)
