local test = require("ghost.test")

test("with no message to quote it saves nothing", function(t)
  local args = { title = "Kiln", text = "The kiln fires at cone 6." }
  t:contains(t:run({ args = args }).result, "Nothing")
end)
