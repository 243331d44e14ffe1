-- Comparing short texts by their words. Lua's patterns know only ASCII, so this reads code points.
local words = {}

--- A test for whether a text holds one of these `|`-separated words or phrases.
function words.any(list)
  return function(text)
    local padded = " " .. table.concat(words.split(text), " ") .. " "
    for phrase in list:gmatch("[^|]+") do
      local unspaced = phrase:byte() >= 0xE3
      if unspaced and text:find(phrase, 1, true) then return phrase end
      if padded:find(" " .. phrase .. " ", 1, true) then return phrase end
    end
  end
end

local function set(list)
  local found = {}
  for word in list:gmatch("%S+") do found[word] = true end
  return found
end

local ENGLISH = set([[a about after again all also am an and any are as at be because been before
  being both but by can could d did do does doing for from had has have having he her here hers him
  his how i if in into is it its just ll m me more my of on or our out re really s she should so
  some t than that the their them then there these they this those to too up us ve very was we were
  what when where which while who why will with would you your please not no don doesn didn isn]])
local OTHER = set([[o os um uma de da das dos e em na nos nas que para por com se eu ela ele meu
  minha seu sua el la los las un una del y en con es mi su yo le les des du et est une je il elle
  mon ma au der die den dem und ist ich ein eine mein meine mit zu im von sie er di che é user]])
local NUMBERS = {}
for word in ("one two three four five six seven eight nine ten eleven twelve"):gmatch("%a+") do
  NUMBERS[#NUMBERS + 1] = word
  NUMBERS[word] = tostring(#NUMBERS)
end

local function lowered(code)
  local capital = code >= 65 and code <= 90 or code >= 0xC0 and code <= 0xDE and code ~= 0xD7
    or code >= 0x391 and code <= 0x3A9 or code >= 0x410 and code <= 0x42F
  return capital and code + 32 or code
end

local function is_unspaced(code)
  return code >= 0x3040 and code <= 0x9FFF or code >= 0xAC00 and code <= 0xD7AF
    or code >= 0xE00 and code <= 0xE7F
end

local function is_letter(code)
  if code < 128 then return string.char(code):find("%w") ~= nil end
  return code >= 0xC0 and code < 0x2000 and code ~= 0xD7
end

--- The words of `text` in lower case, and as written. A script without spaces gives characters.
function words.split(text)
  local lower, written, letters, start = {}, {}, {}, nil
  local function close(after)
    if not start then return end
    lower[#lower + 1], written[#written + 1] = table.concat(letters), text:sub(start, after - 1)
    letters, start = {}, nil
  end
  for position, code in utf8.codes(text, true) do
    if is_unspaced(code) then
      close(position)
      lower[#lower + 1], written[#written + 1] = utf8.char(code), utf8.char(code)
    elseif is_letter(code) then
      start = start or position
      letters[#letters + 1] = utf8.char(lowered(code))
    else
      close(position)
    end
  end
  close(#text + 1)
  return lower, written
end

--- Enough of a word to match its other forms.
local function stem(word)
  if NUMBERS[word] or word:find("%d") then return NUMBERS[word] or word end
  for _, ending in ipairs({ "ing", "ies", "ed", "es", "s", "e", "y", "o", "a" }) do
    if #word - #ending >= 3 and word:sub(-#ending) == ending then
      word = word:sub(1, -#ending - 1)
      break
    end
  end
  return word:sub(1, (utf8.offset(word, 6) or 0) - 1)
end

--- The set of stems that carry meaning.
function words.stems(text)
  local found = {}
  for _, word in ipairs((words.split(text))) do
    if not (ENGLISH[word] or OTHER[word]) then found[stem(word)] = true end
  end
  return found
end

--- How many of `text`'s stems are in `other`, and how many it has. Those of `aside` do not count.
function words.shared(text, other, aside)
  local known, ignored, shared, total = words.stems(other), words.stems(aside or ""), 0, 0
  for word in pairs(words.stems(text)) do
    if not ignored[word] then shared, total = shared + (known[word] and 1 or 0), total + 1 end
  end
  return shared, total
end

--- The share of `text`'s stems that are in `other`; 0 if it has none.
function words.coverage(text, other, aside)
  local shared, total = words.shared(text, other, aside)
  return shared / math.max(total, 1)
end

function words.is_capitalised(word)
  return word ~= "" and lowered(utf8.codepoint(word)) ~= utf8.codepoint(word)
end

--- Whether `text` has a name or number that `source` lacks. A name may open a sentence, so only
--- the words in `openers` may do that unseen.
function words.invents(text, source, openers)
  local known = {}
  for _, word in ipairs((words.split(source))) do known[NUMBERS[word] or word] = true end
  local lower, written = words.split(text)
  for index, word in ipairs(lower) do
    local figure = word:find("%d") or NUMBERS[word] and word ~= "one"
    local name = words.is_capitalised(written[index]) and not (ENGLISH[word] or OTHER[word])
    local inflected = index == 1 and words.coverage(word, source .. " " .. (openers or "")) == 1
    if (figure or name and not inflected) and not known[NUMBERS[word] or word] then return true end
  end
  return false
end

--- Whether `text` shows itself to be in another language, and whether in English.
function words.is_foreign(text)
  local english, other = 0, 0
  for _, word in ipairs((words.split(text))) do
    if OTHER[word] and word ~= "user" or word:find("[\128-\255]") then
      other = other + 1
    elseif ENGLISH[word] then
      english = english + 1
    end
  end
  return other > english, english > other
end

words.negation = words.any("not|no|never|t|cannot|without|nor|não|nunca|sem|sin|nicht|kein|keine"
  .. "|keinen|nie|ohne|pas|jamais|sans|non|не|ない|ません|不|没")

--- The start of `text`, within `bytes`, cut between words where it has any.
function words.head(text, bytes)
  if #text <= bytes then return text end
  local cut = text:sub(1, utf8.offset(text, 0, bytes + 1) - 1)
  local whole = cut:match("^(.*[,;]) ")
  if not whole or #whole < bytes // 2 then whole = cut:match("^(.*%S) ") end
  return whole and #whole >= bytes // 2 and whole or cut
end

return words
