-- What the tool loop and the script share.
local QUERY_CHARACTERS = 400
local SHORT_BYTES = 25

local turn = {}

function turn.head(text, characters)
  local stop = utf8.offset(text, characters + 1)
  return stop and text:sub(1, stop - 1) or text
end

-- The chat so far. `ghost run chat --prompt` has none, and gives its message as an argument.
function turn.messages(ctx, args, tokens, step)
  local messages = {}
  for _, message in ipairs(ctx:history(math.max(tokens, 1), step)) do
    messages[#messages + 1] = { role = message.role, content = message.content }
  end
  if args.prompt then messages[#messages + 1] = { role = "user", content = args.prompt } end
  if #messages == 0 then error("there is no message. Use `ghost chat`, or give --prompt.") end
  return messages
end

-- A short follow-up, such as "and the glaze?", is searched with the user's message before it.
function turn.query(messages)
  local query = messages[#messages].content
  if #query < SHORT_BYTES and #messages > 2 then
    query = query .. " " .. messages[#messages - 2].content
  end
  return turn.head(query, QUERY_CHARACTERS)
end

function turn.research(ctx, question)
  if ctx.guest then return "Research uses my owner's memory, so a guest cannot start it." end
  if ctx.is_private then
    return "Research saves notes, so it cannot start in a private chat. Use /new first."
  end
  ctx:spawn_agent("deep-research", { prompt = question })
  return "The research is queued. Its report will appear in this chat."
end

return turn
