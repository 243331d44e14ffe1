local test = require("ghost.test")

local NIGHTLY = { { cron = "0 3 * * *", run = "nightly-review", when = "review" } }

local function review(text)
  local lessons = { { text = text, section = "Do", basis = "said" } }
  return { outcome = "Helped", win = "", fail = "", score = 7, lessons = lessons }
end

test("a quiet chat gets a block and an entry, once", function(t)
  t:crontab(NIGHTLY)
  t:chat("kiln", { "Keep your answers short." })
  t:reply(review("Keep answers short"))
  t:advance({ hours = 18 })
  t:tick()
  t:contains(t:read("reflection/2026-03-11.md"), "## kiln\noutcome: Helped\nscore: user=none self=7")
  t:contains(t:read("reflection/playbook.md"), "- Keep answers short (user-said, 2026-03-10)")
  t:advance({ days = 1 })
  t:equal(#t:tick(), 0)
end)

test("a new preference replaces the one that it contradicts", { small = true }, function(t)
  t:write("reflection/playbook.md", "## Do\n- Keep answers short (user-said, 2026-02-01)\n")
  t:chat("kiln", { "Give me detailed answers." })
  t:reply(review("Give detailed answers"), { new = "contradicts" })
  t:run({ chat = "kiln" })
  t:contains(t:read("reflection/playbook.md"), "Give detailed answers")
  t:lacks(t:read("reflection/playbook.md"), "short")
  t:contains(t:read("reflection/playbook.md.bak"), "short")
end)

test("a lesson that repeats an entry reinforces it", function(t)
  t:write("reflection/playbook.md", "## Do\n- Keep answers short (inferred, 2026-03-01)\n")
  t:chat("kiln", { "Short answers, please." })
  t:reply(review("Short answers"), { pairs = { { lesson = 1, entry = 1, relation = "repeats" } } })
  t:run({ chat = "kiln" })
  t:contains(t:read("reflection/playbook.md"), "## Do\n- Keep answers short (user-said, 2026-03-10)\n\n")
end)
