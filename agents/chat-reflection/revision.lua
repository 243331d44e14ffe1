-- Whether a new fact repeats an old statement, changes it, or adds something else.
local cues = require("cues")
local questions = require("questions")
local words = require("words")

local any = words.any
local revision = {}

-- Statements that share no word may still be about the same thing. Of these, one holds at a time.
local EXCLUSIVE = {
  any("lives in|live in|living in|moved to|based in|relocated to|mora em|moro em|mudei|mudou"
    .. "|vive en|vivo en|mudé|mudó|wohnt in|wohne in|umgezogen|habite à|déménagé"),
  any("vegetarian|vegan|pescatarian"),
  any("metric|imperial"),
  any("celsius|fahrenheit"),
  any("call you|your name"),
}
local THEMES = {
  any("work at|work as|work for|works at|works as|works for|job|joined|quit|employed|retired"
    .. "|trabalha|trabaja|arbeitet"),
  table.unpack(EXCLUSIVE),
}
local ends = any("no longer|anymore|any more|quit|stopped|sold|já não|ya no|nicht mehr")
local mends = any("i meant|make that|correction")
local FRAME = " always never use like"

local function themed(old, new)
  for _, theme in ipairs(THEMES) do
    if theme(old) and theme(new) then return true end
  end
  return false
end

--- How likely it is that `fact` bears on the text `old`. The words in `aside` do not count.
function revision.closeness(old, fact, aside)
  local said = fact.text .. " " .. fact.sentence.text
  return words.coverage(old, said, aside .. FRAME) + (themed(old, fact.text) and 0.5 or 0)
end

--- The words before `phrase`, which say whom a statement is about.
local function subject(text, phrase)
  local plain = table.concat(words.split(text), " ")
  return plain:sub(1, plain:find(phrase, 1, true) - 1)
end

local function figures(text)
  local found = {}
  for number in text:gsub("%(%d%d%d%d[%d/-]*%)", ""):gmatch("%d+") do found[#found + 1] = number end
  return table.concat(found, " ")
end

--- A small model leans to "adds", so the plainest corrections are recognised here.
local function plainly_changes(old, fact, names)
  local new, said = fact.text, fact.sentence.text
  if not cues.corrects(said) then return false end
  for _, theme in ipairs(EXCLUSIVE) do
    local before, after = theme(old), theme(new)
    if before and after then
      local aside = names .. FRAME .. " now recently actually sorry"
      local shared, total = words.shared(subject(old, before), new, aside)
      local back, all = words.shared(subject(new, after), old, aside)
      local own = said:lower():find("i'm " .. after, 1, true)
      if shared == total and (own or back == all) then return true end
    end
  end
  if ends(new) and not words.negation(old) and words.coverage(old, new, names) == 1 then
    return true
  end
  local renumbered = figures(old) ~= "" and figures(new) ~= "" and figures(old) ~= figures(new)
  -- "I meant 1250" need not restate all of the sentence that it mends.
  return renumbered and words.coverage(old:gsub("%d", ""), new, names) >= (mends(said) and 0.5 or 1)
end

--- Whether `old` has a clause that `fact` does not touch, which replacing it would lose.
local function says_more(old, fact, names)
  if not (old:find(" and ") or old:find(";")) then return false end
  for clause in old:gsub(" and ", ";"):gmatch("[^;]+") do
    local _, total = words.shared(clause, "", names)
    if total > 0 and revision.closeness(clause, fact, names) == 0 then return true end
  end
  return false
end

--- "repeats", "changes" or "adds". In doubt it is "adds", which loses nothing.
function revision.verdict(ctx, old, fact, names)
  local within = words.coverage(fact.text, old, names) == 1
    and not words.negation(fact.text) == not words.negation(old)
  if within and words.coverage(old, fact.text, names) == 1 and not cues.corrects(fact.sentence.text)
    or old == fact.text then
    return "repeats"
  end
  local verdict = plainly_changes(old, fact, names) and "changes"
    or questions.compare(ctx, ("Old: %s\nNew: %s"):format(old, fact.text)).new
  if verdict == "repeats" and not within then return "adds" end
  if verdict == "changes" and says_more(old, fact, names) then return "adds" end
  return verdict
end

return revision
