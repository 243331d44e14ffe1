-- Works out "yesterday" and "next Friday" from the time at which they were said.
local dates = {}

local function each(list) return list:gmatch("[^|]+") end

local DAY_OFFSETS = {
  [-2] = "the day before yesterday|anteontem|anteayer|avant-hier|vorgestern|一昨日|前天",
  [-1] = "yesterday|last night|ontem|ayer|anoche|gestern|ieri|hier soir|昨日|昨天",
  [0] = "today|tonight|this morning|this afternoon|this evening|hoje|hoy|esta mañana"
    .. "|aujourd'hui|heute|oggi|今日|今天",
  [1] = "tomorrow|amanhã|mañana|demain|morgen|domani|明日|明天",
  [2] = "the day after tomorrow|depois de amanhã|pasado mañana|après-demain|übermorgen|明後日",
}
local MONTH_OFFSETS = {
  [-1] = "last month|mês passado|mes pasado|mois dernier|letzten monat|先月|上个月",
  [0] = "this month|este mês|este mes|ce mois-ci|diesen monat|今月|这个月",
  [1] = "next month|próximo mês|próximo mes|mois prochain|nächsten monat|来月|下个月",
}
local YEAR_OFFSETS = {
  [-1] = "last year|ano passado|año pasado|année dernière|letztes jahr|去年",
  [0] = "this year|este ano|este año|cette année|dieses jahr|今年",
  [1] = "next year|próximo ano|próximo año|année prochaine|nächstes jahr|来年|明年",
}
local WEEK_OFFSETS = {
  [-1] = "last week|semana passada|semana pasada|semaine dernière|letzte woche|先週|上周",
  [1] = "next week|próxima semana|semaine prochaine|nächste woche|来週|下周",
}
local WEEKDAYS = {
  "monday|mon|segunda-feira|segunda|lunes|lundi|montag",
  "tuesday|tue|tues|terça-feira|terça|martes|mardi|dienstag",
  "wednesday|wed|quarta-feira|quarta|miércoles|mercredi|mittwoch",
  "thursday|thu|thurs|quinta-feira|quinta|jueves|jeudi|donnerstag",
  "friday|fri|sexta-feira|sexta|viernes|vendredi|freitag",
  "saturday|sábado|samedi|samstag",
  "sunday|domingo|dimanche|sonntag",
}
local WEEKDAY_FORMS = {
  [1] = "next @|this coming @|próxima @|próximo @|@ que vem|@ que viene|@ prochain|nächsten @",
  [-1] = "last @|this past @|@ passada|@ passado|@ pasado|@ dernier|letzten @",
}
-- These hold a time word and name no day.
local IDIOMS = "la mañana|de mañana|cada mañana|guten morgen|jeden morgen|am morgen|heute morgen"
  .. "|the last night|the last week|the last month|the last year"
  .. "|the next week|the next month|the next year"
local COUNTED = { [-1] = "()%f[%w](%w+) (%a+) ago()", [1] = "()%f[%w]in (%w+) (%a+)()" }
local COUNTS = {
  a = 1, one = 1, two = 2, three = 3, four = 4, five = 5, six = 6, seven = 7, eight = 8, nine = 9,
  ten = 10, eleven = 11, twelve = 12,
}

-- Days are counted here, not by os.time, whose zone need not be that of the timestamp.
local function day_number(year, month, day)
  if month < 3 then year, month = year - 1, month + 12 end
  return 365 * year + year // 4 - year // 100 + year // 400 + (153 * (month - 3) + 2) // 5 + day
end

local EPOCH = day_number(1970, 1, 1)

local function shifted(said, unit, count)
  if unit == "year" then return ("%04d"):format(said.year + count) end
  if unit == "month" then
    local months = said.year * 12 + said.month - 1 + count
    return ("%04d-%02d"):format(months // 12, months % 12 + 1)
  end
  if unit == "week" then -- a week is named by its first and last day
    local monday = 7 * count + 1 - said.weekday
    return shifted(said, "day", monday) .. "/" .. shifted(said, "day", monday + 6)
  end
  return os.date("!%Y-%m-%d", (said.number + count) * 86400)
end

local phrases -- longest first, each { words, resolve(said) }

local function list_phrases()
  local list = {}
  local function add(words, resolve) list[#list + 1] = { words = words, resolve = resolve } end
  local units = {
    day = DAY_OFFSETS, week = WEEK_OFFSETS, month = MONTH_OFFSETS, year = YEAR_OFFSETS,
  }
  for unit, offsets in pairs(units) do
    for count, names in pairs(offsets) do
      for words in each(names) do
        add(words, function(said) return shifted(said, unit, count) end)
      end
    end
  end
  for weekday, names in ipairs(WEEKDAYS) do
    for name in each(names) do
      for sign, forms in pairs(WEEKDAY_FORMS) do
        for form in each(forms) do
          add((form:gsub("@", name)), function(said)
            return shifted(said, "day", sign * ((sign * (weekday - said.weekday) - 1) % 7 + 1))
          end)
        end
      end
    end
    local name = names:match("%a+")
    add("this " .. name, function(said)
      return shifted(said, "day", (weekday - said.weekday) % 7)
    end)
    for count, week in pairs({ [-1] = "last week", [1] = "next week" }) do
      local function resolve(said)
        return shifted(said, "day", 7 * count + weekday - said.weekday)
      end
      for form in each("%s @|%s on @|@ %s|@ of %s") do
        add((form:format(week):gsub("@", name)), resolve)
      end
    end
  end
  for words in each(IDIOMS) do add(words, nil) end
  table.sort(list, function(a, b)
    if #a.words ~= #b.words then return #a.words > #b.words end
    return a.words < b.words
  end)
  return list
end

local function parse(time)
  local year, month, day = tostring(time):match("^(%d%d%d%d)-(%d%d)-(%d%d)")
  if not year then error("dates: the time must start with a date such as 2026-03-10", 3) end
  year, month = tonumber(year), tonumber(month)
  local number = day_number(year, month, tonumber(day)) - EPOCH
  return { year = year, month = month, number = number, weekday = (number + 3) % 7 + 1 }
end

--- The relative times in `text`, in order: `{ first, last, words, date }`, with byte positions.
--- `time` is RFC 3339, as a message's `created_at`. "Next Friday" is the first one after that day.
function dates.find(text, time)
  phrases = phrases or list_phrases()
  local said, lower, found, taken = parse(time), text:lower(), {}, {}
  local function claim(first, last, date)
    if taken[first] or taken[last] then return end
    for position = first, last do taken[position] = true end
    if date then
      found[#found + 1] = { first = first, last = last, words = text:sub(first, last), date = date }
    end
  end
  for _, phrase in ipairs(phrases) do
    local spaced = phrase.words:byte() < 0xE0
    local first, last = lower:find(phrase.words, 1, true)
    while first do
      local around = lower:sub(first - 1, first - 1) .. lower:sub(last + 1, last + 1)
      if not (spaced and around:find("[%w_\xC3]")) then
        claim(first, last, phrase.resolve and phrase.resolve(said))
      end
      first, last = lower:find(phrase.words, last + 1, true)
    end
  end
  for sign, pattern in pairs(COUNTED) do
    for first, number, unit, after in lower:gmatch(pattern) do
      local count = COUNTS[number] or number:match("^%d%d?$") and tonumber(number)
      unit = unit:gsub("s$", "")
      if unit == "week" and count then unit, count = "day", count * 7 end
      -- "Built it in two days" is a duration: only a sentence about the future names a date.
      local dated = sign < 0 or lower:find("will ") or lower:find("'ll ")
        or lower:find("%f[%a]due ")
      if count and dated and (unit == "day" or unit == "month" or unit == "year") then
        claim(first, after - 1, shifted(said, unit, sign * count))
      end
    end
  end
  table.sort(found, function(a, b) return a.first < b.first end)
  return found
end

--- `text` with the date after each relative time: "yesterday (2025-05-13)".
function dates.annotate(text, time)
  local parts, done = {}, 0
  for _, found in ipairs(dates.find(text, time)) do
    local last = found.last + #(text:match("^'s", found.last + 1) or "")
    if not text:find("^ %(%d%d%d%d", last + 1) then
      parts[#parts + 1] = ("%s (%s)"):format(text:sub(done + 1, last), found.date)
      done = last
    end
  end
  return table.concat(parts) .. text:sub(done + 1)
end

return dates
