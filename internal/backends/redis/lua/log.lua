-- A sliding log is a list of MessagePack items: at, sum. Item 0 holds the base, followed by
-- the ban. Items are fetched as they are needed, and edited here until the counter is saved.

---@class Log: Counter
---@field items string[] the head of the stored list
---@field times table<integer, integer>
---@field sums table<integer, integer>
---@field first integer the base; entries come after it
---@field last integer
---@field stored integer the last item in Redis, or -1
---@field intact integer the last item in Redis that has not been edited

local HEAD = 8 -- how many items load fetches
local WRAP = 2 ^ 52

---@param c Log
---@param i integer
---@return integer at, integer sum
local function entry(c, i)
  if not c.times[i] then
    c.times[i], c.sums[i] = cmsgpack.unpack(c.items[i + 1] or call('LINDEX', c.key, i))
  end
  return c.times[i], c.sums[i]
end

---Returns the cost of the entries after i, up to j.
---@param c Log
---@param i integer
---@param j integer
---@return integer
local function between(c, i, j)
  local _, from = entry(c, i)
  local _, to = entry(c, j)
  return (to - from) % WRAP
end

---Returns the first entry that is as late as at and brings the total to cost, or last + 1.
---It takes growing steps from the oldest, near which the answer usually is.
---@param c Log
---@param at integer
---@param cost integer
---@return integer
local function search(c, at, cost)
  local low, high, step = c.first + 1, c.last + 1, 0
  while low < high do
    local i = math.min(low + step, math.floor((low + high) / 2))
    if entry(c, i) >= at and (cost == 0 or between(c, c.first, i) >= cost) then
      high = i
    else
      low = i + 1
      step = step * 2 + 1
    end
  end
  return low
end

---@param c Log
---@param i integer
---@param at integer
---@param sum integer
local function edit(c, i, at, sum)
  c.times[i] = at
  c.sums[i] = sum % WRAP
  c.intact = math.min(c.intact, i - 1)
end

---Sets the bounds of the log, and the fields that follow from them.
---@param c Log
---@param first integer
---@param last integer
local function resize(c, first, last)
  c.first = first
  c.last = last
  c.intact = math.min(c.intact, last)
  c.used = between(c, first, last)
  c.at = 0
  if last > first then
    c.at = entry(c, last)
  end
end

---Go's Log.add: merges a cost into the newest entry unless at is later.
---@param c Log
---@param ch Charge
---@param at integer
local function append(c, ch, at)
  local cost = math.min(ch.cost, MAX_COST - c.used)
  if cost <= 0 then
    return
  end
  local first, last = c.first, c.last
  local _, sum = entry(c, last)
  if c.at < at then
    last = last + 1
  end
  edit(c, last, math.max(c.at, at), sum + cost)
  if last > c.last and last - first > ch.count + 1 then -- the oldest cost moves into the next entry
    c.times[first + 1], c.sums[first + 1] = entry(c, first)
    first = first + 1
  end
  resize(c, first, last)
end

---Leaves the log with one entry.
---@param c Log
---@param cost integer
---@param at integer
local function replaceEntries(c, cost, at)
  local _, base = entry(c, c.first)
  edit(c, c.first + 1, at, base + cost)
  resize(c, c.first, c.first + 1)
end

algorithms[SLIDING_LOG] = {
  load = function(key)
    local items = call('LRANGE', key, '0', '7')
    local length = #items
    if length == HEAD then
      length = call('LLEN', key)
    end
    local stored = length - 1
    local c = {
      key = key, items = items, times = { [0] = 0 }, sums = { [0] = 0 }, first = 0, last = 0,
      stored = stored, intact = stored, used = 0, at = 0, changed = false,
    }
    if stored >= 0 then
      c.times[0], c.sums[0], c.ban = cmsgpack.unpack(items[1])
      resize(c, 0, stored)
    end
    return c
  end,

  ---@param c Log
  advance = function(c, ch)
    if c.at > now + ch.period then -- the clock has stepped back
      replaceEntries(c, c.used, now)
      c.changed = ch
    end
    if c.used > 0 and entry(c, c.first + 1) <= now - ch.period then
      resize(c, search(c, now - ch.period + 1, 0) - 1, c.last)
    end
  end,

  ---@param c Log
  add = function(c, ch)
    append(c, ch, now)
  end,

  ---@param c Log
  refund = function(c, ch, cost)
    subtract(c, ch, cost)
    local last = c.first
    if c.used > 0 then
      last = search(c, 0, c.used)
      local at = entry(c, last)
      edit(c, last, at, c.sums[c.first] + c.used)
    end
    resize(c, c.first, last)
  end,

  ---@param c Log
  undo = function(c, ch)
    local marked = search(c, ch.mark, 0)
    if marked > c.last or entry(c, marked) ~= ch.mark then
      return
    end
    local markedCost = between(c, marked - 1, marked)
    local cost = math.min(ch.cost, markedCost)
    local removed = 0 -- entries
    if cost == markedCost then
      removed = 1
    end
    for i = marked + removed, c.last do
      local at, sum = entry(c, i)
      edit(c, i - removed, at, sum - cost)
    end
    resize(c, c.first, c.last - removed)
    c.changed = ch
  end,

  ---@param c Log
  startFrom = function(c, other)
    replaceEntries(c, other.used, other.at)
  end,

  ---@param c Log
  frees = function(c, cost)
    if cost <= 0 or cost > c.used then
      return 0
    end
    local at = entry(c, search(c, 0, cost))
    return at
  end,

  ---@param c Log
  details = function(c)
    if c.used == 0 then
      return 0, 0, 0, 0
    end
    local oldest = entry(c, c.first + 1)
    local _, sum = entry(c, c.last)
    return oldest, sum, 0, 0
  end,

  ---@param c Log
  save = function(c, key, ch)
    local expiry = 0
    if c.used > 0 then
      expiry = c.at + ch.period
    end
    expiry = keptUntil(c, ch, expiry)
    if expiry <= now then
      call('DEL', key)
      return
    end
    if c.stored < 0 then
      call('RPUSH', key, cmsgpack.pack(0, c.sums[c.first], c.ban))
    elseif c.first > 0 or c.intact < c.stored or c.ban then
      local base = math.min(c.first, c.intact)
      call('LSET', key, base, cmsgpack.pack(0, c.sums[c.first], c.ban))
      call('LTRIM', key, base, c.intact)
    end
    for i = math.max(c.first, c.intact) + 1, c.last do
      call('RPUSH', key, cmsgpack.pack(c.times[i], c.sums[i]))
    end
    call('PEXPIREAT', key, format('%d', math.ceil(expiry / 1000)))
  end,
}
