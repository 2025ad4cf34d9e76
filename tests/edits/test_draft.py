"""A draft changes what it is told to, and keeps every other character."""

import ast

import pytest

from tapemagic.fixes import Unsafe, guards
from tapemagic.trace import Line
from tests.edits.drafts import Editing

TF = "import tensorflow as tf\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("y = 2 * old  # é", "y = 2 * (a + b)  # é"),
        ("é = 'ü' + f(old)", "é = 'ü' + f(a + b)"),
        ("y = (old).T", "y = (a + b).T"),
        ("y = old[0]", "y = (a + b)[0]"),
        ("y = x[old]", "y = x[a + b]"),
        ("y = f'{old:.2f}'", "y = f'{a + b:.2f}'"),
    ],
)
def test_an_expression_gets_brackets_only_where_it_needs_them(before, after):
    code = Editing(before)
    (old,) = (each for each in ast.walk(code[";"]) if getattr(each, "id", "") == "old")
    code.draft.replace(old, "a + b")
    assert code.result() == after


@pytest.mark.parametrize(
    ("before", "changes", "after"),
    [
        ("f()", {"k": "1"}, "f(k=1)"),
        ("f((a), b)", {"k": "1"}, "f((a), b, k=1)"),
        ("f(a, k = 0)", {"k": "1"}, "f(a, k = 1)"),
        ("f(a, k=0)", {"k": None}, "f(a)"),
        ("f(k=0)", {"k": None}, "f()"),
        ("f(a, b)", {0: "b", 1: "a"}, "f(b, a)"),
        ("f(x for x in y)", {"k": "1"}, "f((x for x in y), k=1)"),
        ("f(\n    a,  # one\n    b,  # two\n)", {"k": "1"}, "f(\n    a,  # one\n    b, k=1,  # two\n)"),
        ("if x:\n\tf(a,\n\t  b  # two\n\t)", {"k": "1"}, "if x:\n\tf(a,\n\t  b, k=1  # two\n\t)"),
    ],
)
def test_arguments_change_in_the_layout_of_their_call(before, changes, after):
    code = Editing(before)
    code.draft.set_arguments(code["f("], changes)
    assert code.result() == after


def test_a_keyword_that_may_be_passed_already_is_refused():
    code = Editing("f(**options)")
    with pytest.raises(Unsafe):
        code.draft.set_argument(code["f("], "k", "1")


def test_a_moved_statement_keeps_its_comments_its_strings_and_its_changes():
    code = Editing('x = 0\n# why\na = f("""one\ntwo""",\n      old)  # how\nwith t:\n\tb = a\n')
    code.draft.replace(code["old"], "new")
    code.draft.move([code[";a ="]], code[";b ="])
    assert code.result() == 'x = 0\nwith t:\n\t# why\n\ta = f("""one\ntwo""",\n\t      new)  # how\n\tb = a\n'


def test_a_statement_moves_out_of_a_block():
    code = Editing("for i in x:\n  # why\n  if a:\n    b = 1\n  c = 2\n")
    code.draft.move([code[";if"]], code[";for"])
    assert code.result() == "# why\nif a:\n  b = 1\nfor i in x:\n  c = 2\n"


def test_new_blocks_are_indented_as_the_file_is():
    code = Editing("def f():\n\tx = 1\ny = 2")
    code.draft.insert_after(code[";x ="], "for i in x:\n    g(i)")
    code.draft.insert_before(code[";y ="], "z = 0")
    assert code.result() == "def f():\n\tx = 1\n\tfor i in x:\n\t\tg(i)\nz = 0\ny = 2"


@pytest.mark.parametrize("text", ["a = 1; b = 2", "b = 2; a = 1", "if b: a = 1", "if b:\n    a = 1"])
def test_a_statement_that_others_depend_on_for_their_syntax_is_not_deleted(text):
    code = Editing(text)
    with pytest.raises(Unsafe):
        code.draft.delete(code[";a ="])
        code.result()


@pytest.mark.parametrize(
    ("imports", "wanted", "written"),
    [
        ("import tensorflow", "tensorflow.stack", "tensorflow.stack"),
        ("import tensorflow as T", "tensorflow.stack", "T.stack"),
        ("import tensorflow as tf", "keras.losses.Huber", "tf.keras.losses.Huber"),
        ("import tensorflow as tf\nfrom keras import losses", "keras.losses.Huber", "losses.Huber"),
    ],
)
def test_a_name_is_written_as_it_was_imported(imports, wanted, written):
    code = Editing(f"{imports}\nx = 1")
    assert code.draft.name(wanted, code[";x ="]) == written


def test_a_module_that_a_local_hides_is_not_used():
    code = Editing(f"{TF}def f(tf):\n    x = 1")
    with pytest.raises(Unsafe):
        code.draft.tf(code[";x ="])


@pytest.mark.parametrize(
    ("before", "op", "after"),
    [
        ("y = tf.math.log(1 - p)", "Log", "y = tf.math.log(1 - p + 1e-7)"),
        ("y = a / b", "RealDiv", "y = a / (b + 1e-7)"),
        ("y = tf.norm(d, axis=1)", "Sqrt", "y = tf.sqrt(tf.reduce_sum(tf.square(d), axis=1) + 1e-7)"),
        ("y = tf.acos(c)", "Acos", "y = tf.acos(tf.clip_by_value(c, -1 + 1e-7, 1 - 1e-7))"),
    ],
)
def test_an_epsilon_goes_to_the_operand_with_the_singular_point(before, op, after):
    code = Editing(TF + before)
    guards.add_epsilon(code.draft, guards.operation_at(code.draft, Line("script.py", 2), op))
    assert code.result() == TF + after


def test_the_safe_where_uses_the_condition_of_the_outer_one():
    code = Editing(f"{TF}root = 2 * tf.sqrt(x)\ny = tf.where(x > 0, root, 0.0)")
    guards.guard_where(code.draft, code["tf.sqrt"])
    assert code.result().split("\n")[1] == "root = 2 * tf.sqrt(tf.where(x > 0, x, 1.0))"


def test_there_is_no_safe_where_with_a_condition_that_is_made_later():
    code = Editing(f"{TF}root = tf.sqrt(x)\nkeep = x > 0\ny = tf.where(keep, root, 0.0)")
    with pytest.raises(Unsafe):
        guards.guard_where(code.draft, code["tf.sqrt"])
