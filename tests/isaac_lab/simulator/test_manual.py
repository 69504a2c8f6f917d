"""The examples of the manual's page for Isaac Lab."""

from tests.docs.examples import lay_out_checkout, run_page


def test_the_pages_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lay_out_checkout()
    variables, printed = run_page("docs/jobs/isaac-lab.md")
    assert "Observations: (4, 1291)" in printed
    variables["SceneCfg"](num_envs=4, env_spacing=5.0).validate()
