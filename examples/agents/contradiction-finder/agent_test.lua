local test = require("ghost.test")

test("lists a conflict until it is mended", { small = true, context_window = 4096 }, function(t)
  t:write("notes/Ines.md", "---\ntitle: Ines\n---\n\nInes lives in Porto. Her mugs are blue.\n")
  t:write("notes/people/Studio.md", "# People\n\n- Ines lives in Lisbon.\n")
  t:reply({ verdict = "conflict" })

  t:equal(t:run().files, { "contradictions.md" })
  t:contains(t:read("contradictions.md"),
    "- [[Ines]]: Ines lives in Porto.\n  - [[Studio]]: Ines lives in Lisbon.")

  local again = t:run()
  t:equal(again.requests, {})
  t:equal(again.result.found, 1)

  t:write("notes/Ines.md", "Ines lives in Lisbon.\n")
  t:run()
  t:contains(t:read("contradictions.md"), "None found.")
end)

test("asks 40 questions a run, and goes on in the next", function(t)
  for number = 1, 10 do t:write("notes/" .. number .. ".md", "Glaze batch " .. number .. " ran.") end
  t:reply(function() return { verdict = "compatible" } end)

  t:equal(t:run().result, { found = 0, waiting = 5 })
  t:equal(#t:run().requests, 5)
  t:equal(t:read("contradictions.md"), nil)
end)
