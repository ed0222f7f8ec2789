"""The widgets in real JupyterLab."""

import sys

import pytest

from tests.teach import lab

pytestmark = pytest.mark.full


def test_a_moved_widget_changes_its_plot_and_a_wrong_value_shows_a_message(tmp_path):
    lab.drive_the_widgets(sys.executable, tmp_path)


def test_a_notebook_shows_its_widgets_pictures_before_it_is_run(tmp_path):
    lab.read_without_running(sys.executable, tmp_path)


def test_a_reopened_notebook_shows_a_picture_where_its_widget_was(tmp_path):
    lab.reopen_after_a_run(sys.executable, tmp_path)


def test_a_copy_of_an_open_notebook_shows_its_widgets_picture(tmp_path):
    lab.copy_an_open_notebook(sys.executable, tmp_path)
