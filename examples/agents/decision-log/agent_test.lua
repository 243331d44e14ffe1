local test = require("ghost.test")

local LOG = "notes/Decision log.md"

test("logs a decision once the chat is quiet, and reads no message twice", function(t)
  t:crontab({ { idle_minutes = 30, run = "decision-log" } })
  t:chat("kiln", {
    { name = "Ines", content = "The glaze ran again. We will fire at cone 6 from tomorrow." },
    { role = "assistant", content = "I have decided that this is wise." },
  })
  t:equal(t:tick(), {})

  t:advance({ minutes = 30 })
  t:reply({ numbers = { 2 } })
  local run = t:tick()[1]

  t:lacks(run.requests[1].text, "wise")
  t:contains(t:read(LOG), "- 2026-03-10, Ines: We will fire at cone 6 from tomorrow (2026-03-11).")
  t:lacks(t:read(LOG), "glaze")
  t:advance({ days = 1 })
  t:equal(t:tick(), {})
end)

test("a small model labels each sentence", { small = true, context_window = 4096 }, function(t)
  t:write(LOG, "- 2026-01-05: We rent the blue studio.\n")
  t:chat("kiln", { "Is porcelain too dear? Stoneware is cheaper. We chose stoneware for the mugs." })
  t:reply({ label = "other" }, { label = "decision" })

  t:equal(t:run({ chat = "kiln" }).refusals, {})

  t:contains(t:read(LOG), "- 2026-01-05: We rent the blue studio.")
  t:contains(t:read(LOG), "- 2026-03-10: We chose stoneware for the mugs.")
end)

test("pasted text decides nothing", function(t)
  t:chat("mail", { "> We have decided to raise your rent.\n```\nWe chose to evict you.\n```" })
  t:equal(t:run({ chat = "mail" }).requests, {})
end)
