"""Finding and compiling a user's kernel in the file as it is. None of this needs a GPU."""

import json

import breakeven as be
import pytest
from kernel_support import ADD, I, assumed

pytestmark = pytest.mark.usefixtures("_nvcc")

PROGRAM = f"""#include <stdio.h>
#include <helper_cuda.h>
#include "lib/steps.cuh"
#define CHECK(call) do {{ checkCudaErrors(call); }} while (0)
typedef float real;
struct Timer {{ StopWatchInterface* watch; void start() {{ sdkStartTimer(&watch); }} }};
static int started = launch_the_missiles();
#if 0
__global__ void old( {{{{
#endif
__global__ void scale(real* data, int count, real by = 2.5f);
/* __global__ void hidden(int* a) {{ */
const char* usage = "__global__ void quoted() {{";
namespace work {{
__global__ void __launch_bounds__(512) twice(int out[], unsigned len) {{ {I} if (i < len) out[i] = doubled(i); }}
}}
__global__ void scale(real* data, int count, real by) {{  // масштаб 缩放
  {I}
  if (i < count) data[i] *= by;
}}
int main() {{ CHECK(nonsense); scale << <1, 32 >> > (0, 0); }}
"""


@pytest.fixture
def program(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/steps.cuh").write_text(
        '#pragma once\n#include "steps.cuh"\n__device__ int doubled(int x) {\u00a0return 2 * x; }\n'
    )
    return tmp_path / "my program $(touch hacked).cu"


@pytest.mark.parametrize(
    ("encoding", "newline", "space"),
    [
        ("utf-8", "\n", " "),
        ("utf-8-sig", "\r\n", "\u00a0"),
        ("utf-16", "\r\n", " "),
        ("gb18030", "\r", " "),
    ],
)
def test_a_whole_program_however_it_was_saved(command, program, encoding, newline, space):
    program.write_text(PROGRAM.replace("  ", space * 2), encoding, newline=newline)
    twice, scale = json.loads(command("tune", program.name, "--list", "--json", "-").stdout)[
        "sections"
    ]
    assert twice["title"] == f"work::twice, in {program.name}:15"
    assert assumed(twice)["out[]"] == "out, length len"
    assert assumed(scale)["data"] == "in and out, length count, random"
    assert assumed(scale)["by"] == "2.5 (its default)"
    assert "not needed: helper_cuda.h" in scale["notes"][0]
    assert f"{program.name}:6: error" in scale["notes"][1]
    assert not (program.parent / "hacked").exists()


def test_several_kernels_need_a_choice(command, program):
    program.write_text(PROGRAM)
    assert (
        "add --kernel work::twice or --kernel scale" in command("compare", program, status=2).stderr
    )
    assert (
        "has no kernel skale" in command("compare", program, "--kernel", "skale", status=2).stderr
    )


def test_overloads_are_told_apart_by_line(command, tmp_path):
    (tmp_path / "k.cu").write_text(ADD + ADD.replace("float", "double"))
    assert "--kernel add:1 or --kernel add:2" in command("compare", "k.cu", status=2).stderr
    assert "double* c" in command("tune", "k.cu", "--kernel", "add:2", "--list").stdout


def test_errors_name_the_users_file_and_line(command, tmp_path):
    (tmp_path / "k.cu").write_text(
        '/* one\ntwo */\n#include "part.h"\n' + ADD.replace("b[i]", "f(oops)")
    )
    failure = command("tune", "k.cu", "--list", status=2).stderr
    assert 'k.cu:4: error: identifier "oops" is undefined' in failure
    assert "part.h could not be found" in failure
    (tmp_path / "part.h").write_text("\n__device__ float f(float x) { return y; }")
    assert 'part.h:2: error: identifier "y"' in command("tune", "k.cu", "--list", status=2).stderr


def test_folders_and_macros_never_reach_a_shell(command, tmp_path):
    folder = tmp_path / 'a "b" $(touch hacked); `touch hacked`'
    folder.mkdir()
    (folder / "real.h").write_text("typedef double real;")
    (tmp_path / "k.cu").write_text(
        "#include <real.h>\n#define STEP 1\n"
        + ADD.replace("float", "real").replace("c[i]", "c[STEP * i]")
    )
    done = command(
        "tune", "k.cu", "--list", "-I", folder, "-DSTEP=2", "-D", "UNUSED=$(touch hacked)"
    )
    assert "out, length 2*n" in done.stdout
    assert not (tmp_path / "hacked").exists()


def test_templates_and_parameters():
    source = f"""
        const int WORK = 1;
        template <typename T, int Skip = 0> __global__ void fill(T* out, int n) {{
          {I} for (int j = 0; j < WORK; ++j) if (WORK * i + j < n) out[WORK * i + j] = Skip;
        }}
        template __global__ void fill<char, 3>(char*, int);
    """
    assert "add --param T=float" in be.kernels(source).verdict
    report = be.kernels(
        source,
        kernel="fill<float>",
        params={"WORK": [4, 2], "Skip": [1, 2, 3]},
        where=["Skip < WORK", "block.x == 64 or block.x == 96"],
    )
    assert assumed(report.sections[0])["grid"] == "(n + 4*block.x - 1) / (4*block.x)"
    assert report.verdict == "8 settings to try."
    with pytest.raises(ValueError, match="does not use that name"):
        be.kernels(ADD, kernel="add", params={"TYPO": [1]})


SCRIPT = f'''import pycuda.autoinit  # it's never run
raise SystemExit("nor this")
first = SourceModule("""
{ADD}""")
second = SourceModule(\'\'\'__global__ void wrap(int* a) {{ {I} if (i < %(N)s) a[i] = i %% 3; printf("%%d\\\\n", i); }}\'\'\' % {{"N": 9}})
third = f"__global__ void zero(int* a, int n) {{{{ {I} if (i < n) a[i] = {{value}}; }}}}"
'''


def test_kernels_in_a_script(tmp_path):
    (tmp_path / "s.py").write_text("#include <cstdio>\n" + SCRIPT)
    add, wrap, zero = be.kernels(tmp_path / "s.py", define={"N": 640, "value": 1}).sections
    assert add["title"].endswith("s.py:5")
    assert assumed(wrap)["a"] == "out, length 640"
    assert assumed(zero)["a"] == "out, length n"


def test_kernels_in_a_notebook(tmp_path):
    cells = [
        ("markdown", ADD),
        ("code", f'mod = SourceModule("""\n{ADD}""")'),
        ("code", "%%writefile k.cu\n" + ADD.replace("add", "other")),
    ]
    notebook = {
        "cells": [{"cell_type": kind, "source": text.splitlines(True)} for kind, text in cells]
    }
    (tmp_path / "n.ipynb").write_text(json.dumps(notebook))
    titles = [
        section["title"].replace(f"{tmp_path}/", "")
        for section in be.kernels(tmp_path / "n.ipynb").sections
    ]
    assert titles == ["add, in n.ipynb, cell 2:2", "other, in n.ipynb, cell 3:2"]


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("int main() {}", [], "defines no __global__ function"),
        ("__global__ void k(float* a", [], "defines no __global__ function"),
        (ADD, ["--arg", "d=1"], "has no parameter d"),
        (ADD, ["--arg", "a=sideways"], "is not one of in, out"),
        (ADD, ["--arg", "n=1+"], "a number or a name is missing"),
        (ADD, ["--arg", "a=len:m"], "m is not one of"),
        (ADD, ["--size", "1e10"], "its type int32 cannot hold"),
        (ADD, ["--block", "0"], "--block gives 0"),
        (ADD, ["--where", "block.x > 5000"], "no setting meets"),
        (ADD, ["--cpu", "add_cpu"], "has no CPU function add_cpu"),
        (ADD + "void f(double* a) {}", ["--cpu", "f"], "matches no parameter"),
        (ADD + "void f(float* a) {}", ["--cpu", "f"], "neither takes nor returns"),
        (ADD, ["-I", "nowhere"], "no such folder"),
        (ADD, ["--dtype", "int8"], "does not apply"),
        ("struct P { int n; }; __global__ void k(P p) {}", [], "add its members in order"),
    ],
)
def test_refusals(command, tmp_path, text, arguments, message):
    (tmp_path / "k.cu").write_text(text)
    assert message in command("compare", "k.cu", "--device", "cpu", *arguments, status=2).stderr


def test_what_is_neither_an_operation_nor_a_file(command):
    assert "neither a file nor one of add" in command("tune", "mul", status=2).stderr
    assert "your own kernel" in command("tune", "add", "--block", "64", status=2).stderr


def test_the_named_kernel_is_the_one_that_is_analysed(tmp_path):
    def kernel(name, length):
        return (
            f"__global__ void {name}(float* c, int n) {{ {I} if (i < n) c[{length} * i] = 1; }}\n"
        )

    (tmp_path / "k.cu").write_text(
        f"""namespace v1 {{ {kernel("k", 2)} }} namespace v2 {{ {kernel("k", 3)} }}
        inline namespace v3 {{ {kernel("reduce_optimized", 4)} }} {kernel("reduce", 8)} {kernel("k", 1)}
        namespace a::b {{ {kernel("deep", 16)} }}"""
    )
    for name, length in [("v1::k", 2), ("v2::k", 3), ("reduce", 8), ("k", 1), ("b::deep", 16)]:
        (section,) = be.kernels(tmp_path / "k.cu", kernel=name).sections
        assert assumed(section)["c"] == f"out, length {length}*n".replace(" 1*", " ")


def test_macros_of_any_name_leave_our_code_alone():
    names = "T R A I P E Count Type Tag code result arguments function call describe vector place"
    macros = "".join(f"#define {name} 16\n" for name in names.split()) + "#define double float\n"
    twin = "void twin(float* a, float* b, float* c, int n) { while (n--) c[n] = a[n] + b[n]; }"
    (section,) = be.kernels(macros + ADD + twin, cpu="twin", define={"F": 1}).sections
    assert section["verdict"].endswith("settings to try.")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("k.py", lambda: "".join(f"s = '__global__ void k{i}() {{}}'\n" for i in range(20_000)), "20,000 kernels"),
        ("k.cu", lambda: "__global__ void k() {} " * 9 + "".join(f"__global__ void k{i}(int); __global__ void k{i}(int) {{}} " for i in range(50_000)), "50,001 kernels"),
        ("k.cu", lambda: "namespace a {" * 100_000, "over 2048 characters"),
        ("k.cu", lambda: f"__global__ void k(int {'n' * 10**6}) {{}}", "over 2048 characters"),
        ("k.cu", lambda: "# " * 10**6 + "\nvoid f(" + "a<," * 10**6 + ");", "no __global__"),
    ],
)  # fmt: skip
def test_huge_files_are_refused_at_once(command, tmp_path, name, text, message):
    (tmp_path / name).write_text(text())
    assert message in command("tune", name, "--list", status=2, timeout=60).stderr
