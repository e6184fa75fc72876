-- One `laneway serve` process. Runs do not depend on it, so each buffer and each command has its own.

local complain = require('laneway.say').complain
local config = require('laneway.config')

local SETTLE_MS = 80
local PATIENCE_MS = 30000

---@alias laneway.Reply fun(problem?: lsp.ResponseError, result: any)

---@class laneway.Server
---@field package rpc vim.lsp.rpc.PublicClient
---@field package closed boolean
---@field package handlers table<string, fun(params: any)>
local Server = {}
Server.__index = Server

---@param folder string
---@return laneway.Server
function Server.start(folder)
  local self = setmetatable({ closed = false, handlers = {} }, Server)
  self.rpc = vim.lsp.rpc.start({ config.get().program, 'serve' }, {
    notification = function(method, params)
      if self.handlers[method] and not self.closed then
        self.handlers[method](params)
      end
    end,
    server_request = function()
      return nil, vim.lsp.rpc.rpc_response_error(vim.lsp.protocol.ErrorCodes.MethodNotFound)
    end,
    on_error = function(_, cause)
      complain(vim.inspect(cause))
    end,
    on_exit = vim.schedule_wrap(function()
      if not self.closed then
        self.closed = true
        complain('the server ended; reconnect with :edit, or see :checkhealth laneway')
      end
    end),
  }, { cwd = folder })
  self:request('initialize', {}, function() end)
  return self
end

--- Starts a server that lasts until the buffer is unloaded.
---@param buf integer
---@param folder string
---@return laneway.Server
function Server.of_buffer(buf, folder)
  local self = Server.start(folder)
  vim.api.nvim_create_autocmd('BufUnload', {
    buffer = buf,
    once = true,
    callback = function()
      self:close()
    end,
  })
  return self
end

--- Makes one request of a server of its own.
---@param folder string
---@param method string
---@param params table
---@param reply laneway.Reply
function Server.ask(folder, method, params, reply)
  local self = Server.start(folder)
  self:request(method, params, function(...)
    self:close()
    reply(...)
  end)
end

--- The same, for callers that cannot take a callback.
---@param folder string
---@param method string
---@return lsp.ResponseError? problem, any result
function Server.await(folder, method)
  local answer ---@type { problem?: lsp.ResponseError, result: any }?
  Server.ask(folder, method, {}, function(problem, result)
    answer = { problem = problem, result = result }
  end)
  vim.wait(PATIENCE_MS, function()
    return answer ~= nil
  end, 10)
  answer = answer or { problem = { code = 0, message = 'the server did not answer' } }
  return answer.problem, answer.result
end

---@param method string
---@param handler fun(params: any)
function Server:on(method, handler)
  self.handlers[method] = handler
end

--- After `close`, no reply comes.
---@param method string
---@param params table
---@param reply laneway.Reply
function Server:request(method, params, reply)
  self.rpc.request(method --[[@as vim.lsp.protocol.Method.ClientToServer.Request]], params, function(...)
    if not self.closed then
      reply(...)
    end
  end)
end

--- Gives a function that repeats a request. A burst of calls makes one request, and only one is ever in flight.
---@param method string
---@param params fun(): table
---@param reply laneway.Reply
---@return fun()
function Server:refresher(method, params, reply)
  local busy, stale = false, false
  local function refresh()
    stale = true
    if busy then
      return
    end
    busy = true
    vim.defer_fn(function()
      if self.closed then
        return
      end
      stale = false
      self:request(method, params(), function(...)
        busy = false
        if stale then
          refresh()
        end
        reply(...)
      end)
    end, SETTLE_MS)
  end
  return refresh
end

function Server:close()
  if not self.closed then
    self.closed = true
    self.rpc.notify('exit', {})
  end
end

return Server
