-- Turns one sentence into facts. The model labels and rewords it; code checks the wording, and
-- falls back on the speaker's own.
local cues = require("cues")
local dates = require("ghost.dates")
local prose = require("prose")
local questions = require("questions")
local words = require("words")

local facts = {}

local FAITHFUL = 0.75 -- the share of a rewording's words that its source must have
local FRAME = " years old named called works" -- words that a rewording may add
local CONTEXT_BYTES = 200
-- The model is offered everyday labels, which it tells apart better than the few that matter here.
local KINDS = {
  moment = "chat", reaction = "chat", joke = "chat", request = "task",
  biography = "self", preference = "self", decision = "plan",
}

--- The earlier words that a sentence may need, if any.
local function context_of(sentence)
  local text, before = sentence.text, sentence.before
  local leans = cues.someone(text) or cues.corrects(text)
    or cues.something(text) and (#text < 50 or cues.something(words.head(text, 24)))
    or words.is_foreign(text) and #text < 25
  if sentence.asked and (#text < 30 or not cues.speaker(text) and not leans) then
    return sentence.asked
  end
  if leans and before and not before.unreal then
    -- After "Bo is my uncle. He is 80.", the next "he" is still Bo.
    local named = before.facts and before.facts[1]
    -- Chatter is a poor guess at what "it" is.
    if not named then return (before.kind ~= "chat" or cues.someone(text)) and before or nil end
    return { speaker = before.speaker, text = named.plain, of = named.evidence, fact = named }
  end
end

local function is_faithful(text, sentence, context)
  local source = sentence.text .. " " .. (context and context.text or "")
  -- An answer, a correction or a "she" may borrow much from the context. Others would blend with it.
  local borrows = context == sentence.asked or cues.corrects(sentence.text)
    or cues.someone(sentence.text)
  return (borrows or words.coverage(text, sentence.text, sentence.speaker) >= 0.5)
    and words.coverage(text, source, sentence.speaker .. FRAME) >= FAITHFUL
    and words.shared(text, sentence.text, sentence.speaker) > 0
    and not words.invents(text, source .. " " .. sentence.speaker, "use")
    and not (words.negation(text) and not words.negation(source))
    and not (words.is_foreign(sentence.text) and select(2, words.is_foreign(text)))
end

--- Whether a negation was lost: the word after it is kept, and nothing negates that.
local function drops_negation(text, said)
  if words.negation(text) then return false end
  for clause in said:gmatch("[^,;]+") do
    local lower = words.split(clause)
    for index, word in ipairs(lower) do
      if words.negation(word) then
        local rest = table.concat(lower, " ", index + 1, math.min(index + 3, #lower))
        if words.coverage(rest, text) > 0.5 then return true end
      end
    end
  end
  return false
end

--- A sentence in its speaker's own words.
function facts.quoted(sentence, kind)
  local text = dates.annotate(sentence.text, sentence.message.created_at)
  if sentence.message.operator and (kind == "rule" or kind == "persona") then
    return (text:gsub("^[Aa]nd,? ", ""):gsub("^[Aa]lso,? ", ""):gsub("^[Pp]lease ", "")
      :gsub("^%l", string.upper))
  end
  return ('%s: "%s"'):format(sentence.speaker, text)
end

--- `text` with its dates, also one that the rewording left out of the clause that it restates.
local function dated(text, sentence)
  local time = sentence.message.created_at
  text = text:gsub("%s+", " "):gsub("^ ", ""):gsub(" $", "")
  for clause in sentence.text:gsub(" and ", ","):gmatch("[^,;]+") do
    local said = dates.find(clause, time)
    if #said == 1 and not dates.find(text, time)[1]
      and words.coverage(text, clause, sentence.speaker) >= FAITHFUL then
      return ("%s (%s)."):format(text:gsub("%.$", ""), said[1].date)
    end
  end
  return dates.annotate(text, time)
end

local VERBS = "is|has|works|lives|likes|loves|hates|plays|keeps|owns|runs|speaks|prefers|teaches"
  .. "|studies|can|cannot|does|doesn|uses|drives|eats|drinks"
local is_verb = words.any(VERBS)

--- "Bo lives in Rome and keeps bees" as two facts, so that a move does not take the bees with it.
local function separated(text, speaker)
  local first, verb, rest = text:match("^(.-),? and (%a+)(.*)$")
  if not (first and is_verb(verb) and first:sub(1, #speaker + 1) == speaker .. " ") then
    return { text }
  end
  -- In "Bo has a dog that barks and eats shoes", the second verb is not Bo's.
  if words.any("that|who|which|but|because")(first) then return { text } end
  return { first .. ".", table.unpack(separated(("%s %s%s"):format(speaker, verb, rest), speaker)) }
end

--- The model's rewordings that the sentence bears out.
local function rewordings(answer, sentence, context, about, kind)
  local texts, strays = {}, {}
  for _, text in ipairs(answer.facts or {}) do
    if is_faithful(text, sentence, context) and not drops_negation(text, sentence.text) then
      -- Beside a fact about someone, one about nobody or about "it" is not worth keeping.
      local anchored = text:find(sentence.speaker, 1, true)
        or about and words.shared(about, text) > 0
      local dangles = text:find(" it%A") and select(2, words.shared(text, "", sentence.speaker)) < 4
      local list = (anchored or kind ~= "self") and texts or strays
      for _, part in ipairs(dangles and {} or separated(text, sentence.speaker)) do
        list[#list + 1] = part
      end
    end
  end
  return #texts > 0 and texts or strays
end

--- Whether a sentence is worth saving as a quote. More is asked of a guest's.
local function stands_alone(sentence)
  local _, meaning = words.shared(sentence.text, "", "got cool next last")
  local least = (sentence.message.operator or words.is_foreign(sentence.text)) and 1 or 4
  return meaning >= least and not prose.is_question(sentence.text)
end

--- Sets `sentence.kind` and `sentence.facts`: each `{ kind, about, text, evidence, sentence }`.
function facts.read(ctx, sentence)
  sentence.facts = {}
  local kind, answer, context = sentence.unreal and "chat" or cues.certain(sentence), {}, nil
  local source, about = sentence.text, nil
  if not kind then
    context = context_of(sentence)
    local prompt = sentence.speaker .. ": " .. sentence.text
    if context then
      local earlier = words.head(context.text, CONTEXT_BYTES)
      prompt = ("(%s: %s)\n%s"):format(context.speaker, earlier, prompt)
      source = source .. " " .. earlier
    end
    answer = questions.sort(ctx, prompt)
    kind, about = KINDS[answer.kind] or answer.kind, answer.about
    local known = about and words.coverage(about, source, sentence.speaker) == 1
    if not known or words.invents(about, source) then about = nil end
    about = about or cues.relative(sentence.text)
    local other = about and words.is_capitalised(about) and about ~= sentence.speaker
      and (cues.someone(sentence.text) or cues.relative(sentence.text))
    if kind == "self" and other then kind = "person" end
    local subject = context and context.fact
    if subject and not about and cues.someone(sentence.text) and subject.kind == "person"
      and (kind == "self" or kind == "person") then
      kind, about = "person", subject.about
    end
    kind = cues.mended(sentence, kind, about, context)
    if kind == "person" and not (about and words.is_capitalised(about)) then
      about = cues.relative(sentence.text) or about
    end
  end
  sentence.kind = kind
  if kind == "chat" or kind == "task" or kind == "open" then return end

  local function add(text, plain)
    local evidence = { sentence.text }
    -- An identity file rests on the operator's words alone, not on the question that they answer.
    local quotable = context and not (context == sentence.asked and kind == "self")
    if quotable and words.shared(plain, source) > words.shared(plain, sentence.text) then
      local quotes = context.of or { context.text }
      table.move(quotes, 1, math.min(#quotes, 3), 2, evidence)
    end
    table.insert(sentence.facts, {
      kind = kind, about = about, text = text, plain = plain,
      evidence = evidence, sentence = sentence,
    })
  end
  -- An order is kept as it was given.
  local ordered = sentence.message.operator and (kind == "rule" or kind == "persona")
  local texts = ordered and {} or rewordings(answer, sentence, context, about, kind)
  for _, text in ipairs(texts) do add(dated(text, sentence), text) end
  if #texts == 0 and (ordered or stands_alone(sentence)) then
    add(facts.quoted(sentence, kind), sentence.text)
  end
end

return facts
