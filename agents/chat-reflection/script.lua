-- Reflection for a small model: the script drives, and the model answers narrow questions.
local diary = require("diary")
local facts = require("facts")
local memory = require("memory")
local prose = require("prose")

return function(ctx, messages)
  local seen, speakers = {}, {}
  for _, message in ipairs(messages) do
    if message.name and not seen[message.name] then
      seen[message.name], speakers[#speakers + 1] = true, message.name
    end
  end
  local names = table.concat(speakers, " ")
  local said = prose.said(messages, names)
  -- One question at a time over the whole chat, since a change of question reloads its prefix.
  for _, sentence in ipairs(said) do facts.read(ctx, sentence) end
  local known = memory.open(ctx, names)
  for _, sentence in ipairs(said) do
    for _, fact in ipairs(sentence.facts) do known:add(fact) end
  end
  known:save()
  diary.write(ctx, said, messages)
end
