"""What aborts, or fails obscurely, in the raw bindings. Each runs in a process of its own."""


def test_constants_of_another_kind_or_beyond_the_format(run_python):
    run_python("""
        import numpy as np
        import castir as ct

        with ct.Builder() as b, b.function("f"):
            ct.ret(ct.constant(2, ct.f32), ct.f4e2m1fn(np.inf), ct.f4e2m1fn(np.nan))
        four = ct.float4_e2m1fn.numpy.type
        assert ct.compile(b.module).f() == (2.0, four(np.inf), four(np.nan))
    """)


def test_a_resource_that_is_too_short_is_not_compiled(run_python):
    run_python("""
        import pytest
        import castir as ct

        with pytest.raises(ct.CompileError, match="data size"):
            ct.compile('''
                func.func @f() -> tensor<400000xf32> {
                  %weights = arith.constant dense_resource<w> : tensor<400000xf32>
                  return %weights : tensor<400000xf32>
                }
                {-# dialect_resources: {builtin: {w: "0x040000000000803F"}} #-}''')
    """)


def test_freeing_one_library_leaves_the_threads_of_the_others(run_python):
    run_python("""
        import gc
        import numpy as np
        import castir as ct

        large = np.ones(1 << 22, np.float32)
        assert ct.astype(large, ct.float8_e5m2).all()
        assert ct.jit(lambda x: x * 2)(large).all()
        gc.collect()
        assert ct.astype(large, ct.float8_e5m2).all()
    """)


def test_text_that_kills_the_parser_is_refused(run_python):
    run_python("""
        import pytest
        import castir as ct

        aliases = "".join(f"!t{n + 1} = tuple<!t{n}>\\n" for n in range(100_000))
        for text, cause in (
            ("%0 = arith.constant 1.0e400 : f4E2M1FN", "infinite"),
            (f"!t0 = i1\\n{aliases}func.func private @f(!t100000)", "aliases"),
            (f"#map = affine_map<(d0) -> ({'- ' * 200_000}d0)>", "negations"),
        ):
            with pytest.raises(ct.CompileError, match=cause):
                ct.compile(text)
    """)
