-- A read-only buffer that a server keeps up to date.

local Server = require('laneway.server')

local api = vim.api
local HIGHLIGHTS = api.nvim_create_namespace('laneway.page')

--- What a command means by "this".
---@class laneway.Subject
---@field folder? string
---@field run? string
---@field task? string
---@field suggestion? integer
---@field source? laneway.Source With an absolute path.
---@field shown? laneway.Status What the view shows.

---@class laneway.Row
---@field text string
---@field highlights? { group: string, from: integer, to: integer }[]
---@field subject? laneway.Subject

---@class laneway.Page
---@field buf integer
---@field subject laneway.Subject
---@field rows laneway.Row[]
---@field server laneway.Server
local Page = {}
Page.__index = Page

---@type table<integer, laneway.Page>
local pages = {}

---@param name string
---@return integer?
local function find(name)
  return vim.iter(vim.tbl_keys(pages)):find(function(buf)
    return api.nvim_buf_get_name(buf) == name
  end)
end

---@class laneway.PageKind
---@field filetype string
---@field hidden 'hide'|'wipe'
---@field load fun(page: laneway.Page) Also called by `:edit`.

---@param name string
---@param subject laneway.Subject
---@param kind laneway.PageKind
---@return integer
local function create(name, subject, kind)
  local buf = api.nvim_create_buf(false, true)
  api.nvim_buf_set_name(buf, name)
  local function load()
    local options = vim.bo[buf]
    -- An agent's words must not be read as a modeline.
    options.modeline = false
    options.buftype, options.bufhidden, options.modifiable, options.undolevels = 'nofile', kind.hidden, false, -1
    local server = Server.of_buffer(buf, subject.folder)
    pages[buf] = setmetatable({ buf = buf, subject = vim.deepcopy(subject), rows = {}, server = server }, Page)
    kind.load(pages[buf])
    options.filetype = kind.filetype
  end
  api.nvim_create_autocmd('BufReadCmd', { buffer = buf, callback = load })
  api.nvim_create_autocmd('BufWipeout', {
    buffer = buf,
    callback = function()
      pages[buf] = nil
    end,
  })
  load()
  return buf
end

---@param title string
---@param subject laneway.Subject
---@param kind laneway.PageKind
function Page.open(title, subject, kind)
  local name = ('laneway://%s//%s'):format(subject.folder, title)
  local buf = find(name) or create(name, subject, kind)
  local win = vim.fn.bufwinid(buf)
  if win == -1 then
    win = api.nvim_open_win(buf, true, { split = 'below' })
    vim.wo[win][0].breakindent, vim.wo[win][0].linebreak = true, true
  end
  api.nvim_set_current_win(win)
end

--- The subject under the cursor, if the current buffer is a page.
---@return laneway.Subject?
function Page.subject_here()
  local page = pages[api.nvim_get_current_buf()]
  if page then
    local row = page.rows[vim.fn.line('.')]
    return vim.tbl_extend('force', page.subject, row and row.subject or {})
  end
end

--- The line where a cursor belongs once `rows` replace the present ones: on the same subject, so that a key never acts
--- on a task that slid under it.
---@private
---@param line integer
---@param rows laneway.Row[]
---@return integer
function Page:follow(line, rows)
  local function key(row)
    return row and row.subject and (row.subject.task or row.subject.suggestion)
  end
  local wanted = key(self.rows[line])
  if wanted and key(rows[line]) ~= wanted then
    for number, row in ipairs(rows) do
      if key(row) == wanted then
        return number
      end
    end
  end
  return line
end

---@param rows laneway.Row[]
---@param options? { tail: boolean } With `tail`, a cursor on the last line stays on the last line.
function Page:show(rows, options)
  local cursors = {} ---@type table<integer, integer[]>
  for _, win in ipairs(vim.fn.win_findbuf(self.buf)) do
    local line, column = unpack(api.nvim_win_get_cursor(win))
    line = options and options.tail and line >= #self.rows and #rows or self:follow(line, rows)
    cursors[win] = { math.max(1, math.min(line, #rows)), column }
  end

  local kept = 0
  while rows[kept + 1] and vim.deep_equal(rows[kept + 1], self.rows[kept + 1]) do
    kept = kept + 1
  end
  local changed = vim.list_slice(rows, kept + 1)
  local lines = vim.tbl_map(function(row)
    return row.text
  end, changed)
  api.nvim_buf_clear_namespace(self.buf, HIGHLIGHTS, kept, -1)
  vim.bo[self.buf].modifiable = true
  api.nvim_buf_set_lines(self.buf, kept, -1, false, lines)
  vim.bo[self.buf].modifiable = false
  for index, row in ipairs(changed) do
    for _, span in ipairs(row.highlights or {}) do
      local look = { end_col = span.to, hl_group = span.group }
      api.nvim_buf_set_extmark(self.buf, HIGHLIGHTS, kept + index - 1, span.from, look)
    end
  end
  self.rows = rows

  for win, cursor in pairs(cursors) do
    api.nvim_win_set_cursor(win, cursor)
  end
end

return Page
