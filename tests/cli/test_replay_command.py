"""`ghost agent replay` and `ghost run --resume`."""

from command import ghost, ghost_json

AGENT = """return { name = "a", description = "A.",
  build = function() return { system_prompt = "%s" } end }"""


def test_resume_and_replay(server, tmp_path):
    ghost("init")
    (file := tmp_path / "w/agents/a/agent.lua").parent.mkdir()
    file.write_text(AGENT % "Be brief.")
    server.play = lambda request: f"{len(request.turns)} turns."
    run = ghost_json("run", "a")["id"]
    assert ghost("run", "a", "--resume", run, "--prompt", "More.").stdout == "3 turns.\n"
    assert "--prompt" in ghost("run", "a", "--resume", run, code=2).stderr
    assert "a run of a" in ghost("run", "b", "--resume", run, "--prompt", "x", code=1).stderr

    assert "No difference." in ghost("agent", "replay", run).stdout
    file.write_text(AGENT % "Be warm.")
    text = ghost("agent", "replay", "a", "--since", "2020-01-01").stdout
    assert "+Be warm." in text and "may no longer fit" in text
    assert "2 runs replayed, 1 with differences." in text
    server.play = lambda _: "Warmly."
    live = ghost_json("agent", "replay", run, "--live")
    assert (live["result"], live["same"]) == ("Warmly.", False)
    assert "--since" in ghost("agent", "replay", "a", code=2).stderr
    file.write_text("return {")
    assert "agent.lua:1" in ghost("agent", "replay", run, code=1).stdout
