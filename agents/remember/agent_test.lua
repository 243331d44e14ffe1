local test = require("ghost.test")

test("with no message to quote it saves nothing", function(t)
  t:contains(t:run({ title = "Kiln", text = "The kiln fires at cone 6." }).result, "Nothing")
end)
