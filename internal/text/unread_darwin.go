package text

// countUnread is the ioctl FIONREAD.
const countUnread = 0x4004667f
