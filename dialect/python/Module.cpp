#include "Bindings.h"
#include <nanobind/eval.h>

NB_MODULE(_native, m) {
  castir::bindConstants(m.def_submodule("constants"));
  castir::bindDialect(m.def_submodule("dialect"));
  castir::bindEngine(m.def_submodule("engine"));
  castir::bindExtensible(m.def_submodule("extensible"));
  castir::bindQueries(m.def_submodule("queries"));
  castir::bindRewrite(m.def_submodule("rewrite"));
  castir::bindTooling(m.def_submodule("tooling"));
  castir::bindValues(m.def_submodule("values"));
  // TEMPORARY
  nanobind::dict scope;
  scope["m"] = m;
  m.def_submodule("transforms");
  nanobind::exec(R"(
for n in ("op_names", "ops_in", "defining_op", "users", "operands", "has_no_effect"): setattr(m.transforms, n, getattr(m.queries, n))
for n in ("types_in", "find_ops", "attribute"): setattr(m.rewrite, n, getattr(m.queries, n))
for n in ("rounding_typeid", "rounding_get", "rounding_value"): setattr(m.rewrite, n, getattr(m.dialect, n))
m.transforms.expand_through_reshapes = m.rewrite.expand_through_reshapes
m.transforms.clone_ops = lambda ops, a, b, *r: m.rewrite.clone_ops(ops, list(zip(a, b)), *r)
)", scope);
}
