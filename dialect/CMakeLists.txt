set(SOURCES "${CMAKE_CURRENT_SOURCE_DIR}/lib")
set(GENERATED "${CMAKE_CURRENT_BINARY_DIR}")
file(GLOB TABLES CONFIGURE_DEPENDS lib/*.td)

function(tablegen table output)
  add_custom_command(
    OUTPUT "${GENERATED}/${output}"
    COMMAND "${MLIR_ROOT}/bin/mlir-tblgen" ${ARGN} -I "${SOURCES}" -I "${MLIR_ROOT}/include"
      "${SOURCES}/${table}" --write-if-changed -o "${GENERATED}/${output}"
    DEPENDS ${TABLES})
  set(OUTPUTS ${OUTPUTS} "${GENERATED}/${output}" PARENT_SCOPE)
endfunction()

tablegen(Dialect.td Dialect.h.inc -gen-dialect-decls)
tablegen(Dialect.td Dialect.cpp.inc -gen-dialect-defs)
tablegen(Types.td Types.h.inc -gen-typedef-decls -typedefs-dialect=castir)
tablegen(Types.td Types.cpp.inc -gen-typedef-defs -typedefs-dialect=castir)
tablegen(Attributes.td Enums.h.inc -gen-enum-decls)
tablegen(Attributes.td Enums.cpp.inc -gen-enum-defs)
tablegen(Attributes.td Attributes.h.inc -gen-attrdef-decls -attrdefs-dialect=castir)
tablegen(Attributes.td Attributes.cpp.inc -gen-attrdef-defs -attrdefs-dialect=castir)
tablegen(Ops.td Ops.h.inc -gen-op-decls)
tablegen(Ops.td Ops.cpp.inc -gen-op-defs)
tablegen(Ops.td _ops_gen.py -gen-python-op-bindings -bind-dialect=castir)
install(FILES "${GENERATED}/_ops_gen.py" DESTINATION castir/dialect)

# lib/ uses MLIR's C++ API, which is built without RTTI.
file(GLOB LIBRARY CONFIGURE_DEPENDS lib/*.cpp)
add_library(castir_dialect OBJECT ${LIBRARY} ${OUTPUTS})
target_compile_options(castir_dialect PRIVATE -fno-rtti)
target_include_directories(castir_dialect PUBLIC "${SOURCES}")
target_include_directories(castir_dialect SYSTEM PUBLIC
  "${GENERATED}" "${MLIR_ROOT}/include" "${LLVM_ROOT}/include")

# python/ needs RTTI for nanobind, so it sees MLIR through the C API alone.
file(GLOB BINDINGS CONFIGURE_DEPENDS python/*.cpp)
nanobind_add_module(_native NB_DOMAIN castir ${BINDINGS})

# libMLIRPythonCAPI exports MLIR's C++ symbols. Any other MLIR library would be a second copy,
# with TypeIDs of its own.
target_link_libraries(_native PRIVATE
  castir_dialect
  "${MLIR_ROOT}/_mlir_libs/libMLIRPythonCAPI${CMAKE_SHARED_LIBRARY_SUFFIX}"
  "${LLVM_ROOT}/lib/libLLVM${CMAKE_SHARED_LIBRARY_SUFFIX}")
if(APPLE)
  set(HERE "@loader_path")
else()
  set(HERE "$ORIGIN")
endif()
set_target_properties(_native PROPERTIES
  INSTALL_RPATH "${HERE}/../mlir/_mlir_libs;${HERE}/../llvm/lib")
install(TARGETS _native LIBRARY DESTINATION castir)
