local M = {}

---@param message string
function M.tell(message)
  vim.notify('Laneway: ' .. message, vim.log.levels.INFO)
end

--- For news that nobody asked for, which must not bring up a hit-enter prompt while the user types.
---@param message string
function M.announce(message)
  local line, room = message:gsub('%c', ' '), vim.v.echospace - #'Laneway: '
  local fitting = vim.fn.matchstr(line, ('^.*\\%%<%dv'):format(room))
  vim.cmd.redraw()
  M.tell(fitting == line and line or fitting .. '…')
end

---@param message string
function M.complain(message)
  vim.notify('Laneway: ' .. message, vim.log.levels.ERROR)
end

--- Gives a reply that complains of a problem, and passes a result on.
---@param on_result? fun(result: any)
---@return laneway.Reply
function M.or_complain(on_result)
  return function(problem, result)
    if problem then
      M.complain(problem.message)
    elseif on_result then
      on_result(result)
    end
  end
end

return M
