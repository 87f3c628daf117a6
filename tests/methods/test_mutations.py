from ablations.mutations import SOURCE, listed


def test_each_mutation_of_the_benchmark_still_finds_its_one_line():
    for path, _, mechanism, old, new in listed():
        code = (SOURCE / path).read_text("utf-8")
        assert code.count(old) == 1, f"{path}: {mechanism}"
        compile(code.replace(old, new), path, "exec")
