-- Replies to the last message of a chat. What it returns is the reply.
local template = require("ghost.template")
local turn = require("turn")

local MEMORY_TOKENS = 6000 -- room for the identity files and a full playbook
local FIXED_TOKENS = 1300 -- the instructions, and the tools' descriptions
local KEPT = "What matters in this chat is saved to memory after it goes quiet."
local PRIVATE = "This chat is private: nothing of it will be remembered."

---@type ghost.Agent
return {
  name = "chat",
  description = "Talks with the user, from memory and the web.",
  max_iterations = 12,
  limits = { seconds = 600, tokens = 2000000 },
  tools = { "knowledge_search", "file_read", "web_search", "web_fetch" },

  custom_tools = {
    start_research = {
      description = "Start thorough web research in the background. Only on the user's request.",
      parameters = {
        type = "object",
        required = { "question" },
        properties = {
          question = { type = "string", pattern = "\\S", description = "Clear without this chat." },
        },
      },
      handler = function(ctx, args) return turn.research(ctx, args.question) end,
    },
  },

  -- A model marked `small` gets this; any other gets the tool loop below.
  run = function(ctx, args) return require("script")(ctx, args) end,

  build = function(ctx, args)
    local window = ctx.model.context_window
    local memory = math.min(MEMORY_TOKENS, window // 5)
    -- The last third of the window is for tool results and the reply.
    local messages = turn.messages(ctx, args, window * 2 // 3 - memory - FIXED_TOKENS)
    local prompt = template.render(ctx.guest and read_file("guest.md") or read_file("prompt.md"), {
      name = ctx.guest,
      today = os.date("%A, %Y-%m-%d"),
      keeping = ctx.is_private and PRIVATE or KEPT,
    })
    return {
      system_prompt = prompt .. "\n" .. ctx:context(turn.query(messages), memory),
      messages = messages,
    }
  end,

  pre_turn = require("ghost.nudges").iteration_countdown({
    { remaining = 1, message = "Call no more tools. Reply now, with what you have." },
  }),
}
