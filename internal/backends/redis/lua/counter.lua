-- The steps of a charge, as in counter.go and ban.go. None of them writes to Redis.

local READING = '<BBdddddddd' -- verdict, the flag kept, banEnd, used, at, carry, four details

---Counts a refusal, and reports whether it starts a ban.
---@param c Counter
---@param ch Charge
---@return boolean
local function strike(c, ch)
  c.ban = c.ban or { strikes = 0, strikesEnd = 0, ends = 0, length = 0 }
  local ban = c.ban --[[@as Ban]]
  if now >= ban.strikesEnd then
    ban.strikes = 0
    ban.strikesEnd = now + ch.period
  end
  ban.strikes = ban.strikes + 1
  if ban.strikes < ch.banAfter then
    return false
  end
  local length = ch.ban --[[@as integer]]
  if now < ban.ends + ch.banMax then -- a repeat offender
    length = math.max(length, math.min(2 * ban.length, ch.banMax))
  end
  c.ban = { strikes = 0, strikesEnd = 0, ends = now + length, length = length }
  return true
end

---Brings the counter up to now and returns the verdict. An op that is not judged is carried out here.
---Go's judge, rewind, inForce and unban are written out, since every function costs time in every script call.
---@param c Counter
---@param ch Charge
---@return integer verdict
local function check(c, ch)
  local algorithm, op = ch.algorithm, ch.op
  algorithm.advance(c, ch)
  local ban, banInForce = c.ban, false
  if ch.ban and ban then
    if ban.strikesEnd - ch.period > now + ch.period then
      ban.strikesEnd = now + ch.period
      c.changed = ch
    end
    if ban.ends - ban.length > now + ch.period then
      ban.ends = now + ban.length
      c.changed = ch
    end
    banInForce = now < ban.ends
  end

  if op == TAKE or op == TRACK or op == RECORD or op == PEEK then
    if banInForce then
      return BANNED
    end
    local usage = c.used
    if algorithm.usage then
      usage = algorithm.usage(c, ch)
    end
    local turnIsLate = ch.maxWait > 0 and algorithm.turnIsLate(c, ch)
    if usage + ch.need <= ch.capacity and not turnIsLate then
      return FITS
    end
    local earnsStrike = ch.ban and ch.banAfter > 0 and ch.deferred and ch.need <= ch.capacity
    if not earnsStrike then
      return OVER
    end
    c.changed = ch
    if strike(c, ch) then
      return BANNED
    end
    return OVER
  elseif op == REFUND then
    algorithm.refund(c, ch, ch.cost)
  elseif op == UNDO then
    algorithm.undo(c, ch)
  elseif op == INSPECT then
    if banInForce then
      return BANNED
    end
  elseif op == RESET or op == UNBAN then
    if op == RESET then
      algorithm.refund(c, ch, 2 * MAX_COST)
    end
    if c.ban then -- an empty ban, unlike none, makes save overwrite the stored one
      c.ban = { strikes = 0, strikesEnd = 0, ends = 0, length = 0 }
    end
    c.changed = ch
  else
    error('unknown op ' .. op)
  end
  return FITS
end

---Adds the cost if the op keeps it, and reads the counter.
---@param c Counter
---@param ch Charge
---@param verdict integer
---@param admitted boolean matters only to a deferred op
---@return string reading
local function commit(c, ch, verdict, admitted)
  local keepsCost
  if ch.deferred then
    keepsCost = admitted and (verdict == FITS or ch.op == TRACK)
  else
    keepsCost = ch.op == RECORD
  end

  local kept, banEnd = 0, 0
  if keepsCost then
    kept = 1
    if ch.cost > 0 then
      ch.algorithm.add(c, ch)
      c.changed = ch
    end
  end
  local carry = c.carry or 0
  if verdict ~= FITS and ch.algorithm.frees then -- a log has no carry, and reports there when it will have room
    carry = ch.algorithm.frees(c, c.used + ch.need - ch.count)
  end
  if ch.ban and c.ban and now < c.ban.ends then
    banEnd = c.ban.ends
  end
  if ch.algorithm.details then
    return pack(READING, verdict, kept, banEnd, c.used, c.at, carry, ch.algorithm.details(c))
  end
  return pack(READING, verdict, kept, banEnd, c.used, c.at, carry, 0, 0, 0, 0)
end
