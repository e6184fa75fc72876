expect 'a b' trim '  a b '
