# Stand-ins for the Vivado commands that our scripts use. Any other command is an error.
# Usage: tclsh vivado.tcl ... -source SCRIPT. Each call is a line of tab-separated words in the
# file $env(RECORD). The variables SETUP_SLACK, HOLD_SLACK, TIMED_MHZ and FAILING_RUN set outcomes.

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
    make_wrapper launch_runs wait_on_run open_run report_utilization report_timing_summary
} {
    interp alias {} $command {} record $command
}

foreach command {
    get_bd_cells get_bd_pins get_bd_intf_pins get_bd_intf_ports get_bd_addr_spaces
    get_bd_addr_segs get_files get_runs
} {
    proc $command {name} {return $name}
}

proc current_fileset {} {return sources_1}

proc get_timing_paths {args} {lindex $args end}

proc create_project {args} {
    record create_project {*}$args
    file mkdir [lindex $args 2]
}

proc add_files {args} {
    foreach path [lindex $args end] {
        if {![file exists $path]} {error "$path does not exist"}
        record add_files [file tail $path]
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
        DIRECTORY,* {return runs/$object}
        CONFIG.PCW_ACT_FPGA0_PERIPHERAL_FREQMHZ,* {
            setting TIMED_MHZ $::properties($object,CONFIG.PCW_FPGA0_PERIPHERAL_FREQMHZ)
        }
        default {error "no property $name on $object"}
    }
}

proc write_bitstream {force path} {
    record write_bitstream $path
    set file [open $path w]
    puts $file "a stand-in for $::properties(ps7,CONFIG.PCW_FPGA0_PERIPHERAL_FREQMHZ) MHz"
    close $file
}

source [lindex $argv [lsearch -exact $argv -source]+1]
