-- Makes a delivery safe to send again. Every request of this script call is one, and starts with a
-- step for its receipt. That step's charge has the delivery's number as its cost, and the
-- receipt's lifetime as its period.
--
-- A receipt is the number of the sender's last delivery, and then the keys that it skipped.

---@class Receipt: Counter
---@field stored string
---@field skipped string

local RECEIPT = 255
local UNREADABLE = 254 -- in place of a verdict

-- A key that cannot be loaded must not hold up the others for good.
for _, algorithm in pairs(algorithms) do
  local load = algorithm.load
  algorithm.load = function(key, value, ch)
    local loaded, c = pcall(load, key, value, ch)
    if not loaded then
      c = { key = key, used = 0, at = 0, changed = false, unreadable = true }
    end
    c.key = key
    return c
  end
end

---@diagnostic disable-next-line: missing-fields
algorithms[RECEIPT] = {
  load = function(_, value)
    local stored = value or '0'
    return { used = tonumber(string.match(stored, '^%d*')) or 0, at = 0, stored = stored, skipped = '', changed = false }
  end,

  ---@param c Receipt
  save = function(c, key, ch)
    store(key, format('%d', ch.cost) .. c.skipped, now + ch.period)
  end,
}

---@type Receipt, Charge
local receipt, receiptCharge -- those of the request under way
local checkOnce, commitCounter = check, commit

---Reports whether an earlier attempt at this delivery has applied the charges on a counter.
---@param c Counter
---@return boolean
local function wasApplied(c)
  if receiptCharge.cost == receipt.used then
    return not string.find(receipt.stored, c.key, 1, true)
  end
  return receiptCharge.cost < receipt.used
end

check = function(c, ch)
  if ch.algorithm == algorithms[RECEIPT] then
    receipt, receiptCharge = c --[[@as Receipt]], ch
    return FITS
  end
  if wasApplied(c) then
    if not c.unreadable then
      ch.algorithm.advance(c, ch)
    end
    return FITS
  end

  if not c.unreadable then
    checkOnce(c, ch)
  end
  if c.unreadable or c.absent then
    receipt.skipped = receipt.skipped .. ' ' .. c.key
  else
    receipt.changed = receiptCharge
  end
  return FITS
end

commit = function(c, ch, verdict, admitted)
  if c == receipt then
    return '' -- it has no reading
  elseif c.unreadable then
    return pack(READING, UNREADABLE, 0, 0, 0, 0, 0, 0, 0, 0, 0)
  end
  return commitCounter(c, ch, verdict, admitted)
end
