# Stand-ins for the Vivado commands that our scripts use. Any other command is an error.
# Usage: tclsh vivado.tcl ... -source SCRIPT. Each call is a line of tab-separated words in the
# file $env(RECORD). The variables SETUP_SLACK, HOLD_SLACK, TIMED_MHZ and FAILING_RUN set outcomes,
# SYNTHESIS_LOG is a line for that run's log, and IP_VERSIONS lists the versions of the PS.

set record [open $env(RECORD) a]
fconfigure $record -buffering line
array set properties {}

proc setting {name default} {
    expr {[info exists ::env($name)] ? $::env($name) : $default}
}

proc record {args} {
    puts $::record [join $args \t]
}

foreach command {
    update_compile_order create_bd_design create_bd_cell create_bd_intf_port connect_bd_net
    connect_bd_intf_net assign_bd_address validate_bd_design save_bd_design generate_target
    make_wrapper wait_on_run open_run report_timing_summary set_msg_config
} {
    interp alias {} $command {} record $command
}

foreach command {
    get_bd_cells get_bd_pins get_bd_intf_pins get_bd_intf_ports get_bd_addr_spaces
    get_bd_addr_segs get_files get_runs get_clocks
} {
    proc $command {name} {return $name}
}

proc current_fileset {} {return sources_1}

proc version {short} {return 2024.1}

proc get_ipdefs {all pattern} {
    lmap version [setting IP_VERSIONS {3.4 3.10 3.5}] {string map [list * $version] $pattern}
}

proc write_text {path text} {
    file mkdir [file dirname $path]
    set file [open $path w]
    puts $file $text
    close $file
}

proc launch_runs {run args} {
    record launch_runs $run {*}$args
    write_text $::project/$run/runme.log [setting SYNTHESIS_LOG ""]
}

proc report_utilization {option path} {
    record report_utilization $path
    set slice [expr {[string match xc7* $::part] ? "Slice" : "CLB"}]
    write_text $path "
|          Site Type         |  Used | Fixed | Prohibited | Available | Util% |
| $slice LUTs                   | 23456 |     0 |          0 |     53200 | 44.09 |
|   LUT as Logic             | 22000 |     0 |          0 |     53200 | 41.35 |
| $slice Registers              | 25001 |     0 |          0 |    106400 | 23.50 |
| Block RAM Tile    | 111.5 |     0 |          0 |       140 | 79.64 |
| DSPs           |  190 |     0 |          0 |       220 | 86.36 |"
}

proc get_timing_paths {args} {lindex $args end}

proc create_project {args} {
    record create_project {*}$args
    file mkdir [lindex $args 2]
}

proc read_constraints {path} {
    set file [open $path]
    set text [read $file]
    close $file
    if {[regexp -line {^create_clock -name (\S+) -period (\S+) (.*)} $text _ name period pins]} {
        record create_clock $name $period $pins
        set ::periods($name) $period
    }
}

# The period that the PS's block gives its clock, unless the constraints give another.
proc period {clock} {
    if {[info exists ::env(TIMED_MHZ)]} {return [expr {1000.0 / $::env(TIMED_MHZ)}]}
    if {[info exists ::periods($clock)]} {return $::periods($clock)}
    set asked [dict get {
        clk_fpga_0 ps7,CONFIG.PCW_FPGA0_PERIPHERAL_FREQMHZ
        clk_pl_0 ps8,CONFIG.PSU__CRL_APB__PL0_REF_CTRL__FREQMHZ
    } $clock]
    # Vivado's own PLL has 1000 MHz.
    expr {ceil(1000.0 / $::properties($asked) - 1e-4)}
}

proc add_files {args} {
    foreach path [lindex $args end] {
        if {![file exists $path]} {error "$path does not exist"}
        record add_files [file tail $path]
        if {[file extension $path] eq ".xdc"} {read_constraints $path}
    }
}

proc set_property {first second object} {
    if {$first ne "-dict"} {set second [list $first $second]}
    dict for {name value} $second {
        set ::properties($object,$name) $value
        record set_property $object $name $value
    }
}

proc get_property {name object} {
    switch -glob -- $name,$object {
        SLACK,-setup {setting SETUP_SLACK 0.25}
        SLACK,-hold {setting HOLD_SLACK 0.02}
        PROGRESS,* {expr {$object eq [setting FAILING_RUN ""] ? "40%" : "100%"}}
        DIRECTORY,* {return $::project/$object}
        PERIOD,* {period $object}
        default {error "no property $name on $object"}
    }
}

proc write_bitstream {force path} {
    record write_bitstream $path
    write_text $path "a stand-in, made at [clock microseconds]"
}

source [lindex $argv [lsearch -exact $argv -source]+1]
