local test = require("ghost.test")

test("with no reviews it asks nothing", function(t)
  t:write("OPERATOR.md", "- Ines keeps bees.\n")
  t:equal(t:run().result, "Nothing to audit.")
end)

test("a guess goes, and an identity change with no quote waits", function(t)
  t:write("reflection/playbook.md", "## Do\n- Add jokes (inferred, 2026-03-01)\n")
  t:write("OPERATOR.md", "- Ines keeps bees.\n")
  t:write("reflection/2026-03-09.md", "## Tax\noutcome: Filed\nfail: The jokes annoyed\n")
  t:reply({
    changes = {
      { entry = 1, reason = "They annoy.", text = "", quote = 0 },
      { entry = 2, reason = "Never mentioned.", text = "", quote = 0 },
    },
  })
  local run = t:run()
  t:contains(run.requests[1].prompt, "review 2026-03-09 fail: The jokes annoyed")
  t:lacks(t:read("reflection/playbook.md"), "jokes")
  t:equal(run.spawns[1].status, "held")
  t:equal(t:read("OPERATOR.md"), "- Ines keeps bees.\n")
end)
