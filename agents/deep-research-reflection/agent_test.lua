local test = require("ghost.test")

local URL = "https://example.org/cones"
local FACT = "Cone 6 stoneware matures at 1222 degrees Celsius."
local FINDINGS = { report = FACT, sources = { { url = URL, title = "Cones" } } }

local function note(body)
  return test.call("note_write", {
    action = "create", title = "Cone 6", body = body, evidence = { FACT }, sources = { URL },
  })
end

test("writes a note, and keeps the page that it cites", function(t)
  t:page({ url = URL, title = "Cones", text = FACT })
  t:reply(note(FACT), "Done.")

  t:run({ args = FINDINGS })

  t:contains(t:read("notes/Cone 6.md"), FACT)
  t:contains(t:read(t:files("references")[1]), FACT)
end)

test("a figure that no source gives is refused", function(t)
  t:page({ url = URL, text = FACT })
  t:reply(note("Cone 6 stoneware matures at 1400 degrees."), test.call("nothing_to_save"), "Done.")

  t:contains(t:run({ args = FINDINGS }).refusals, "1400")
  t:equal(t:files("notes"), {})
end)

test("says which source could not be read", function(t)
  t:reply(test.call("nothing_to_save"), "Done.")
  t:contains(t:run({ args = FINDINGS }).requests[1].system, "NOT READ")
end)

test("a small model only names the note", { small = true, context_window = 4096 }, function(t)
  t:page({ url = URL, text = FACT })
  t:reply({ title = "Cone 6 stoneware", kind = "concept", tags = { "pottery" } })

  t:run({ args = FINDINGS })

  t:contains(t:read("notes/Cone 6 stoneware.md"), FACT)
end)

test("a report's frame makes no note", { small = true }, function(t)
  t:reply(function() return { title = "Unrelated", kind = "topic", tags = { "pottery" } } end)

  t:run({ args = { report = table.concat({
    "# Kilns", "*Prepared 3 May 2026*", "## 1. Gas", "Avoid these:", "- Damp sheds", "Run this:",
    "```\nfire\n```", "## Conclusion", "Electric suits a studio. Let me know if you want more!",
  }, "\n\n") } })

  t:equal(t:files("notes"), { "notes/Kilns Gas.md", "notes/Kilns.md" })
  t:contains(t:read("notes/Kilns Gas.md"), "- Avoid these:\n- Unverified: Damp sheds\n\nSee also: [[Kilns]]")
  t:contains(t:read("notes/Kilns.md"), "\n\n- Unverified: Electric suits a studio.\n")
  t:lacks(t:read("notes/Kilns.md"), "Let me know")
end)

test("a section is named without the report's title", { small = true }, function(t)
  t:reply({ title = "Gas kilns", kind = "topic", tags = { "pottery" } },
    { title = "Costs", kind = "topic", tags = { "pottery" } })

  local run = t:run({ args = { report = "# Kilns\n\n## Gas\n\nIt needs a flue.\n\n## Costs\n\nWood is cheap." } })

  t:lacks(run.requests[1].messages[5].content, "Kilns")
  t:equal(t:files("notes"), { "notes/Gas kilns.md", "notes/Kilns Costs.md" })
end)
