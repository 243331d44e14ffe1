-- Lists, in contradictions.md, the statements in memory that cannot both be true. It changes no
-- note: which one is right is for you to say. Mend either, and the pair leaves the list.
--   { cron = "0 4 * * *", run = "contradiction-finder" }
local statements = require("statements")

local REPORT = "contradictions.md"
local QUESTIONS = 40 -- a run; the pairs that are left wait for the next

local VERDICT = {
  type = "object",
  required = { "verdict" },
  properties = { verdict = { type = "string", enum = { "conflict", "compatible" } } },
}

---@param ctx ghost.Context
local function judge(ctx, pair)
  return ctx:ask({
    system = "Can both statements be true at once? If so they are compatible.",
    messages = {
      { role = "user", content = "A (Bo): Bo lives in Rome.\nB (Family): Bo lives in Oslo." },
      { role = "assistant", content = '{"verdict":"conflict"}' },
      { role = "user", content = "A (Bo): Bo likes jazz.\nB (Games): Bo likes chess." },
      { role = "assistant", content = '{"verdict":"compatible"}' },
    },
    prompt = ("A (%s): %s\nB (%s): %s"):format(pair.a.title, pair.a.text, pair.b.title, pair.b.text),
    schema = VERDICT,
  }).verdict
end

--- FNV-1a. Verdicts are stored under it, so that the agent's state holds no text from memory.
local function digest(pair)
  local hash = 0xcbf29ce484222325
  local text = table.concat({ pair.a.title, pair.a.text, pair.b.title, pair.b.text }, "\n")
  for index = 1, #text do hash = (hash ~ text:byte(index)) * 0x100000001b3 end
  return ("%x"):format(hash)
end

---@type ghost.Agent
return {
  name = "contradiction-finder",
  description = "Lists the statements in notes and OPERATOR.md that contradict each other.",
  tools = { "file_read", "file_write" },

  run = function(ctx)
    local found, asked, waiting = {}, 0, 0
    for _, pair in ipairs(statements.pairs(statements.read(ctx))) do
      local key = digest(pair)
      local verdict = ctx:get(key)
      if not verdict and asked < QUESTIONS then
        verdict, asked = judge(ctx, pair), asked + 1
        ctx:set(key, verdict)
      end
      if not verdict then waiting = waiting + 1 end
      if verdict == "conflict" then
        found[#found + 1] = ("- [[%s]]: %s\n  - [[%s]]: %s\n"):format(
          pair.a.title, pair.a.text, pair.b.title, pair.b.text)
      end
    end
    if found[1] or pcall(ctx.call_tool, ctx, "file_read", { path = REPORT }) then
      ctx:call_tool("file_write", {
        path = REPORT,
        content = "# Contradictions\n\nEach run writes this page anew. Edit the notes instead.\n\n"
          .. (found[1] and table.concat(found) or "None found.\n"),
      })
    end
    return { found = #found, waiting = waiting }
  end,
}
