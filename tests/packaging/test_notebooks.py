"""In Jupyter, whose kernel keeps an event loop running."""

import nbclient
import nbformat


def run_notebook(notebook, directory):
    """All that its cells printed or showed."""
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": directory}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return "\n".join(output.get("text") or output.data.get("text/plain", "") for output in outputs)


def test_the_quick_start_runs(rtl, pytestconfig):
    root = pytestconfig.rootpath
    shown = run_notebook(nbformat.read(root / "notebooks" / "01_quick_start.ipynb", 4), root)
    assert "Device on rtl" in shown
    assert "Refused:" in shown
    assert "The secrets match: True" in shown
    assert "[True, True, True, False, True," in " ".join(shown.split())
    assert "Signed by: software" in shown


def test_interrupts_work_in_a_kernel(virtual, pytestconfig):
    cell = """
import pynq_driver as ecc
with ecc.connect("virtual", completion="interrupt") as device:
    key = device.generate_key("P-256")
    signatures = [key.sign(b"message"), await key.sign_async(b"message")]
    print(key.public_key().verify_many(signatures, [b"message"] * 2))
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)])
    assert "[True, True]" in run_notebook(notebook, pytestconfig.rootpath)
