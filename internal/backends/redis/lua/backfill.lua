-- The ops BACKFILL and PARDON. Only a delivery has them, so no other script call pays for these
-- definitions, and a delivery pays only for those of its algorithms.

local BACKFILL, PARDON = 9, 10
local MAX_SHIFTED = 64

if algorithms[FIXED_WINDOW] then
  algorithms[FIXED_WINDOW].backfill = function(c, ch)
    if c.at == ch.mark then
      ch.algorithm.add(c, ch)
      c.changed = ch
    end
  end
end

if algorithms[SLIDING_WINDOW] then
  ---Go's window.with: returns a window's cost, first and last.
  ---@param cost integer
  ---@param first integer
  ---@param last integer
  ---@param added integer
  ---@param at integer
  ---@return integer, integer, integer
  local function windowWith(cost, first, last, added, at)
    if cost == 0 then
      return added, at, at
    end
    return math.min(cost + added, MAX_COST), math.min(first, at), math.max(last, at)
  end

  ---@param c SlidingWindow
  algorithms[SLIDING_WINDOW].backfill = function(c, ch)
    local at = math.min(ch.mark, now)
    if at >= c.at - ch.period then
      c.used, c.first, c.last = windowWith(c.used, c.first, c.last, ch.cost, at)
      c.changed = ch
    elseif at > now - ch.period then
      c.carry, c.previousFirst, c.previousLast = windowWith(c.carry, c.previousFirst, c.previousLast, ch.cost, at)
      c.changed = ch
    end
  end
end

if algorithms[SLIDING_LOG] then
  ---Go's Log.insert.
  ---@param c Log
  ---@param ch Charge
  ---@param at integer
  local function insert(c, ch, at)
    local cost = math.min(ch.cost, MAX_COST - c.used)
    if cost <= 0 or at >= c.at then
      append(c, ch, at)
      return
    end
    local place = search(c, at, 0)
    local isNear = c.last - place < MAX_SHIFTED
    local added = 0 -- entries
    if not isNear then
      place = c.last - MAX_SHIFTED + 1
    elseif entry(c, place) ~= at and c.last - c.first <= ch.count then
      added = 1
    end
    for i = c.last, place, -1 do
      local entryAt, sum = entry(c, i)
      edit(c, i + added, entryAt, sum + cost)
    end
    if added == 1 then
      local _, sumBefore = entry(c, place - 1)
      edit(c, place, at, sumBefore + cost)
    end
    resize(c, c.first, c.last + added)
  end

  ---@param c Log
  algorithms[SLIDING_LOG].backfill = function(c, ch)
    local at = math.min(ch.mark, now)
    if at > now - ch.period then
      insert(c, ch, at)
      c.changed = ch
    end
  end
end

if algorithms[TOKEN_BUCKET] then
  algorithms[TOKEN_BUCKET].backfill = function(c, ch)
    ch.algorithm.add(c, ch)
    c.changed = ch
  end
end

---@param c Counter
---@param ch Charge
local function pardon(c, ch)
  local ban = c.ban
  if not ban then
    return
  end
  if ban.ends - ban.length >= ch.mark then
    c.ban = { strikes = math.max((ch.banAfter or 0) - 1, 0), strikesEnd = now + ch.period, ends = 0, length = 0 }
    c.changed = ch
  elseif ban.strikes > 0 then
    ban.strikes = ban.strikes - 1
    c.changed = ch
  end
end

local checkOtherOps = check

check = function(c, ch)
  local op = ch.op
  if op ~= BACKFILL and op ~= PARDON then
    return checkOtherOps(c, ch)
  end
  ch.algorithm.advance(c, ch)
  if op == PARDON then
    pardon(c, ch)
  elseif ch.cost > 0 then
    ch.algorithm.backfill(c, ch)
  end
  return FITS
end
