"""What the tests of run folders share."""


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def wait_for(process, text):
    assert any(text in line for line in process.stderr), f"it ended without '{text}'"
