-- Makes a delivery safe to send again. Every request of this script call is one, and starts with
-- a step for its receipt: the key that has the number of the sender's last delivery. That step's
-- charge has the new number as its cost, and the receipt's lifetime as its period.

local RECEIPT = 255

---@diagnostic disable-next-line: missing-fields
algorithms[RECEIPT] = {
  load = function(_, value)
    return { used = tonumber(value) or 0, at = 0, changed = false }
  end,

  save = function(_, key, ch)
    store(key, format('%d', ch.cost), now + ch.period)
  end,
}

---@type Counter, Charge
local receipt, receiptCharge -- those of the request under way
local checkOnce, commitCounter = check, commit

check = function(c, ch)
  if ch.algorithm == algorithms[RECEIPT] then
    receipt, receiptCharge = c, ch
    return FITS
  end
  if receiptCharge.cost <= receipt.used then -- it has been applied before
    ch.algorithm.advance(c, ch)
    return FITS
  end
  receipt.changed = receiptCharge
  return checkOnce(c, ch)
end

commit = function(c, ch, verdict, admitted)
  if c == receipt then
    return '' -- it has no reading
  end
  return commitCounter(c, ch, verdict, admitted)
end
